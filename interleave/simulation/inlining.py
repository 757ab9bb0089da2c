"""Has numba optimise and assemble only the outermost function, into which all others are inlined.

Left to itself it also does so for each of them, with all that it calls, which takes far longer.
"""

from typing import Any

from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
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
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # The wrapper that unpacks the arguments is long, and runs only once a call.
            if function.blocks and "cpython" in function.name:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Most loops here are short, so unrolling them would slow this step and gain little."""
        options = create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = True
        options.loop_unrolling = options.loop_interleaving = options.slp_vectorization = False
        builder = create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class CalleeCompiler(Compiler):  # type: ignore[misc]
    _code: type = _CalleeCode

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self._code(self.state.targetctx.codegen(), "interleave")
        self.state.library.enable_object_caching()


class OutermostCompiler(CalleeCompiler):
    _code = _OutermostCode
