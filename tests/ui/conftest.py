import shutil
import threading
from contextlib import ExitStack

import pytest
from werkzeug.serving import make_server

from tests.support import unavailable

# The shell opens a page in a sixth of the CPU, as it draws no window around it.
CHROMIUMS = "chromium-headless-shell", "chromium", "chromium-browser"
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PATIENCE_MS = 60_000


# Per module, because Playwright holds this thread's event loop for as long as it runs.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if not chromium:
        unavailable("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def problems():
    """Console errors and requests beyond this machine. A test takes out those that it expects."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, problems, serve):
    """Asks for `serve` so that the servers outlive the page, and no last request is cut off."""

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "file:")):
            problems.append(request.url)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", lambda note: note.type == "error" and problems.append(note.text))
        context.on("weberror", lambda failure: problems.append(failure.error.message))
        context.on("request", check_request)
        yield context.new_page()


@pytest.fixture
def audit(page):
    """Checks the page as it stands: by axe-core, and that it fits a phone."""
    from axe_playwright_python.sync_playwright import Axe

    def check():
        desktop = page.viewport_size
        violations = Axe().run(page).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.set_viewport_size(desktop)

    return check


@pytest.fixture
def serve():
    """Serves a WSGI application on loopback, and gives its address."""
    with ExitStack() as stack:

        def start(app):
            server = make_server("127.0.0.1", 0, app, threaded=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.port}"

        yield start
