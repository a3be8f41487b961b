"""Watches on the global settings of the standard library, NumPy and PyTorch."""

from __future__ import annotations

import contextlib
import copy
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .changes import LIKELY, POSSIBLE, UNLIKELY, ObjectPath, StateChange, Watch
from .objects import MembersWatch
from .process import LoggersWatch
from .registries import WATCHES
from .values import ValueWatch

# For each module: a label, the setter, and the code for its arguments. The last one is the value.
SETTERS: dict[str, list[tuple[str, ...]]] = {
    "sys": [
        ("the recursion limit", "setrecursionlimit", "getrecursionlimit()"),
        ("the thread switch interval", "setswitchinterval", "getswitchinterval()"),
    ],
    "random": [("the state of random", "setstate", "getstate()")],
    "logging": [("the level of logging.disable", "disable", "root.manager.disable")],
    "locale": [("the locale", "setlocale", "LC_ALL", "setlocale(locale.LC_ALL)")],
    "socket": [("the default socket timeout", "setdefaulttimeout", "getdefaulttimeout()")],
    "csv": [("the csv field size limit", "field_size_limit", "field_size_limit()")],
    "signal": [
        (f"the handler of {name}", "signal", name, f"getsignal(signal.{name})")
        for name in ("SIGINT", "SIGTERM", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGHUP", "SIGCHLD")
    ],
    "decimal": [("the decimal context", "setcontext", "getcontext().copy()")],
    "numpy": [("the state of numpy.random", "random.set_state", "random.get_state()")],
    "torch": [
        ("PyTorch's default dtype", "set_default_dtype", "get_default_dtype()"),
        ("PyTorch's default device", "set_default_device", "get_default_device()"),
        ("PyTorch's grad mode", "set_grad_enabled", "is_grad_enabled()"),
        ("PyTorch's anomaly detection", "set_anomaly_enabled", "is_anomaly_enabled()"),
        ("PyTorch's thread count", "set_num_threads", "get_num_threads()"),
        ("PyTorch's warn-always flag", "set_warn_always", "is_warn_always_enabled()"),
        ("the state of PyTorch's generator", "set_rng_state", "get_rng_state()"),
        (
            "PyTorch's float32 matmul precision",
            *("set_float32_matmul_precision", "get_float32_matmul_precision()"),
        ),
        (
            "PyTorch's deterministic mode",
            *("set_deterministic_debug_mode", "get_deterministic_debug_mode()"),
        ),
        *(
            (
                f"PyTorch's {name} attention switch",
                *(f"backends.cuda.enable_{name}_sdp", f"backends.cuda.{name}_sdp_enabled()"),
            )
            for name in ("flash", "mem_efficient", "math", "cudnn")
        ),
    ],
}
# Properties, which no comparison of attributes would see.
FLAGS = {
    "torch": [
        *(f"backends.cudnn.{name}" for name in ("enabled", "benchmark", "deterministic")),
        *(f"backends.{name}.allow_tf32" for name in ("cudnn", "cuda.matmul")),
        *(f"backends.cuda.matmul.allow_{t}_reduced_precision_reduction" for t in ("fp16", "bf16")),
        *(f"backends.{name}.fp32_precision" for name in ("cuda.matmul", "mkldnn.matmul")),
        *("backends.mkldnn.enabled", "backends.mkldnn.deterministic", "backends.quantized.engine"),
        *(
            f"_tensor_str.PRINT_OPTS.{n}"
            for n in ("precision", "threshold", "linewidth", "sci_mode")
        ),
    ],
    "tempfile": ["tempdir"],
}
# Settings that are dictionaries: a label, the getter, the setter, and a manager that keeps them.
OPTIONS = {
    "numpy": [
        ("NumPy's print options", "get_printoptions", "set_printoptions", "printoptions()"),
        ("NumPy's handling of floating-point errors", "geterr", "seterr", "errstate()"),
    ]
}
MODULES = {*SETTERS, *FLAGS, *OPTIONS, *WATCHES, "warnings", "torch._dynamo.utils"}


def _equal(old: Any, new: Any) -> bool:
    if type(old) is tuple:
        return len(old) == len(new) and all(map(_equal, old, new))
    if type(old).__name__ == "Context":
        return (old.prec, old.rounding, old.traps) == (new.prec, new.rounding, new.traps)
    result = old == new
    return bool(result.all() if hasattr(result, "all") else result)


def _setter(name: str, module: Any, label: str, setter: str, *arguments: str) -> Watch:
    # The code is that of the table above. A repair writes the same into the test.
    *fixed, value = (compile(f"{name}.{code}", "<setting>", "eval") for code in arguments)
    write = partial(operator.attrgetter(setter)(module), *(eval(c, {name: module}) for c in fixed))
    is_random = label.startswith("the state")
    return ValueWatch(
        partial(eval, value, {name: module}),
        *(write, "call", label, ObjectPath(name), _equal),
        show=not is_random and name != "decimal",
        name=label,
        restore=(setter, *arguments),
        rank=UNLIKELY if is_random else LIKELY,
    )


def _flag(name: str, module: Any, dotted: str) -> Watch:
    path, _, flag = dotted.rpartition(".")
    owner = operator.attrgetter(path)(module) if path else module
    read, write = partial(getattr, owner, flag), partial(setattr, owner, flag)
    label = f"the setting {name}.{dotted}"
    return ValueWatch(
        read, write, "setting", label, ObjectPath(name, path), name=flag, rank=POSSIBLE
    )


def _options(name: str, module: Any, label: str, getter: str, setter: str, manager: str) -> Watch:
    return ValueWatch(
        getattr(module, getter),
        lambda old: getattr(module, setter)(**old),
        *("context", label, ObjectPath(name), _equal, False),
        name=label,
        restore=(manager,),
    )


def _warning_filters(warnings: Any) -> Watch:
    def write(old: list[Any]) -> None:
        warnings.resetwarnings()
        warnings.filters[:] = old

    return ValueWatch(
        lambda: list(warnings.filters),
        *(write, "context", "the warnings filters", ObjectPath("warnings"), _equal, False),
        restore=("catch_warnings()",),
    )


def _compiled_code(modules: dict[str, Any]) -> Watch:
    utils = modules["torch._dynamo.utils"]
    return ValueWatch(
        lambda: len(utils.compilation_time_metrics),
        lambda _: modules["torch._dynamo"].reset(),
        *("call", "the code that torch.compile keeps in memory", ObjectPath("torch")),
        show=False,
        name="compiled code",
        restore=("_dynamo.reset",),
        rank=POSSIBLE,
    )


class TorchConfigWatch(Watch):
    """Watches one of PyTorch's config modules, such as torch._inductor.config."""

    def __init__(self, name: str, module: Any) -> None:
        self.place, self.module = ObjectPath(name), module
        keys = [
            key
            for key, entry in module._config.items()
            if not any(getattr(entry, flag, None) for flag in ("alias", "deprecated", "hide"))
        ]
        self.before = {key: _copied(getattr(module, key)) for key in keys}

    def changes(self) -> Iterator[StateChange]:
        for key, old in self.before.items():
            new = getattr(self.module, key, None)
            if old is not new and old != new:
                description = f"the setting {self.place}.{key}"
                undo = partial(setattr, self.module, key, old)
                yield StateChange("config", description, undo, self.place, key).with_values(
                    old, new
                )


def _copied(value: Any) -> Any:
    return copy.copy(value) if isinstance(value, (list, dict, set)) else value


def _makers(name: str, module: Any, loaded: dict[str, Any]) -> Iterator[Callable[[], Watch]]:
    yield from (partial(_setter, name, module, *row) for row in SETTERS.get(name, ()))
    yield from (partial(_flag, name, module, flag) for flag in FLAGS.get(name, ()))
    yield from (partial(_options, name, module, *row) for row in OPTIONS.get(name, ()))
    yield from (partial(make, module) for make in WATCHES.get(name, ()))
    if name == "sys":
        for attribute in ("path", "argv", "meta_path"):
            yield partial(
                MembersWatch, getattr(module, attribute), list, ObjectPath(name, attribute)
            )
    elif name == "logging":
        yield partial(LoggersWatch, module)
    elif name == "warnings":
        yield partial(_warning_filters, module)
    elif name == "torch._dynamo.utils":
        yield partial(_compiled_code, loaded)
    elif is_config(module):
        yield partial(TorchConfigWatch, name, module)


def is_config(module: Any) -> bool:
    return type(module).__name__ == "ConfigModuleInstance"


def watches_on_settings(modules: dict[str, Any], loaded: dict[str, Any]) -> Iterator[Watch]:
    """Yield a watch for each known setting of these modules."""
    for name, module in modules.items():
        for make in _makers(name, module, loaded) if name in MODULES or is_config(module) else ():
            # Each version of a library lacks some of them.
            with contextlib.suppress(Exception):
                yield make()
