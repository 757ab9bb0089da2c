"""A tab of Chromium or of Firefox behind one interface, so that one suite runs in both."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import eventually, unavailable

# geckodriver turns off updates and telemetry. Without DNS, nothing else finds its server.
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}
# Every test has a new site, for which Firefox would start a new process.
LEAN_FIREFOX = {"fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False}


class ChromiumTab:
    def __init__(self, page):
        self._page = page
        self.open, self.back, self.evaluate = page.goto, page.go_back, page.evaluate

    def click(self, point, button="left", times=1):
        self._page.mouse.click(*point, button=button, click_count=times)

    def drag(self, start, end):
        mouse = self._page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=2)
        mouse.up()

    def press_enter(self):
        self._page.keyboard.press("Enter")

    def wait_for_address(self, address):
        self._page.wait_for_url(address)


class FirefoxTab:
    def __init__(self, driver):
        self._driver = driver
        self.open, self.back = driver.get, driver.back

    def evaluate(self, code):
        return self._driver.execute_script("return window.eval(arguments[0])", code)

    def click(self, point, button="left", times=1):
        number = ["left", "middle", "right"].index(button)
        with self._actions() as actions:
            mouse = actions.pointer_action.move_to_location(*point)
            for _ in range(times):
                mouse.pointer_down(number).pointer_up(number)

    def drag(self, start, end):
        with self._actions() as actions:
            mouse = actions.pointer_action
            mouse.move_to_location(*start).pointer_down().move_to_location(*end).pointer_up()

    def press_enter(self):
        from selenium.webdriver import Keys

        with self._actions() as actions:
            actions.key_action.send_keys(Keys.ENTER)

    def wait_for_address(self, address):
        eventually(lambda: self._driver.current_url == address)

    @contextmanager
    def _actions(self):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        actions = ActionBuilder(self._driver, duration=0)
        yield actions
        actions.perform()
        actions.clear_actions()  # or the next click could count as this one's second


def start_firefox():
    try:
        from selenium import webdriver
    except ImportError:
        unavailable("needs Selenium, from the `dev` extra")
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    geckodriver = shutil.which("geckodriver")
    if not (firefox and geckodriver):
        unavailable("needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("-headless")
    options.preferences.update(QUIET_FIREFOX | LEAN_FIREFOX)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        return webdriver.Firefox(options, webdriver.FirefoxService(geckodriver))
