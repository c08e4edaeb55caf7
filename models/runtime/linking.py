"""Compiles a loop's subroutines only as far as linking needs, which shortens a first use.

numba would optimise each one, make machine code of it that nothing calls, and do both again in
every caller up to the loop. No setting prevents that, so this uses its private names.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from inspect import iscode
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import codegen, compiler, targetconfig, typed_passes, types, untyped_passes
from numba.core.typing import templates

from gafcast.models.runtime.call_stack import with_stack_room


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A loop's, which is optimised once, with all its subroutines in it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes, builder = llvm.create_new_module_pass_manager(), self._codegen._pass_builder()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)


class _OnlyLinked(_Library):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            ours = function.name.startswith("_ZN7gafcast") and function.blocks
            if ours and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def finalize(self) -> None:
        """What is `linkonce_odr` goes if the loop does not use it."""
        module = self._final_module
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        for variable in module.global_variables:
            if variable.name.startswith("_ZN08NumbaEnv"):  # a cached loop would import its module
                variable.linkage = "linkonce_odr"
        for library in dict.fromkeys(self._linking_libraries):
            self._reload_init.update(library._reload_init)
            module.link_in(library._get_module_for_linking(), preserve=True)
        self._shared_module, self._finalized = module, True

    @property
    def codegen(self) -> "_OnlyLinked":
        return self

    def set_env(self, name: str, environment: object) -> None:
        """With no machine code, it has no address to write to."""


class LoadedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """From the cache. Its bitcode, which is slow to read, is needed only if a caller compiles."""

    @classmethod
    def _unserialize(cls, generator: Any, state: Any) -> "LoadedLibrary":
        name, _, (code, bitcode) = state
        library = cls(generator, name)
        library._bitcode = bitcode
        library.enable_object_caching()
        library._set_compiled_object(code)
        library._finalize_final_module()
        return library

    def _get_module_for_linking(self) -> Any:
        return llvm.parse_bitcode(self._bitcode)

    def get_pointer_to_function(self, name: str) -> int:
        return int(self._codegen._engine.get_function_address(name))


@contextmanager
def making(library: type, context: Any) -> Iterator[None]:
    """Meanwhile numba's libraries are of this class. Its lock keeps other threads out."""
    generator = context.codegen()
    others, generator._library_class = generator._library_class, library
    try:
        yield
    finally:
        generator._library_class = others


class LoopCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, loop: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), loop.__qualname__)
        self.state.library.enable_object_caching()
        with making(_OnlyLinked, self.state.targetctx):
            return with_stack_room(partial(super().compile_extra, loop))


class _PartCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        """Without two slow passes: for whole-array arithmetic, and for closures if it has none."""
        (pipeline,) = super().define_pipelines()
        needless = {typed_passes.NopythonRewrites}
        if not any(map(iscode, self.state.func_id.code.co_consts)):
            needless.add(untyped_passes.InlineClosureLikes)
        pipeline.passes = [one for one in pipeline.passes if one[0] not in needless]
        pipeline.finalize()
        return [pipeline]


def share(part: Callable[..., Any], **options: object) -> None:
    """Let loops call it. `register_jitable` would compile it again for each kind of caller."""

    @cache
    def dispatcher(allocating: bool) -> Any:
        return numba.njit(
            **options, _nrt=allocating, no_cpython_wrapper=True, pipeline_class=_PartCompiler
        )(part)

    def for_caller() -> Any:
        return types.Dispatcher(dispatcher(targetconfig.ConfigStack().top().nrt))

    class Calls(templates.AbstractTemplate):  # type: ignore[misc]
        key = part

        def generic(self, args: Any, keywords: Any) -> Any:
            return for_caller().get_call_type(self.context, args, keywords)

        def get_impl_key(self, signature: Any) -> Any:
            return for_caller().get_overload(signature)

    templates.infer_global(part, types.Function(Calls))
