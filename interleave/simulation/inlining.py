"""Has numba optimise and assemble only the outermost function, into which all others are inlined.

Left to itself it also does so for each of them, with all that it calls, which takes far longer.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _CalleeCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        self._for_callers = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                if function.linkage == Linkage.external:  # several callers may bring it along
                    self._for_callers.get_function(function.name).linkage = Linkage.linkonce_odr
                function.linkage = Linkage.available_externally  # so it gets no machine code

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        return self._for_callers


class _OutermostCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        # One round over callees that are still raw leaves searches on judged queries 25% slower.
        passes, builder = self._codegen._module_pass_manager(opt=1)
        passes.run(self._final_module, builder)


class CalleeCompiler(Compiler):  # type: ignore[misc]
    _code: type = _CalleeCode

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self._code(self.state.targetctx.codegen(), "interleave")
        self.state.library.enable_object_caching()


class OutermostCompiler(CalleeCompiler):
    _code = _OutermostCode
