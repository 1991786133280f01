"""Methods by name: ours, or a user's as ``module:Class``."""

import inspect

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError, suggest
from shortcutlab.learners.settings import OBJECT
from shortcutlab.methods.base import Method, TorchMethod

_BUILT_IN = {
    "erm": "balancing:Erm",
    "class-balance": "balancing:ClassBalance",
    "group-balance": "balancing:GroupBalance",
    "group-dro": "balancing:GroupDro",
    "jtt": "two_stage:Jtt",
    "spare": "two_stage:Spare",
    "eiil": "two_stage:Eiil",
    "self-ce": "last_layer:SelfByLoss",
    "self-kl": "last_layer:SelfByDisagreement",
    "llr": "last_layer:Llr",
    "llr-training": "last_layer:LlrTraining",
    "dfr": "last_layer:Dfr",
    "afr": "last_layer:Afr",
    "lff": "paired:Lff",
    "logit-correction": "paired:LogitCorrection",
    "xrm": "paired:Xrm",
    "spectral-decoupling": "decoupling:SpectralDecoupling",
    "irm": "invariance:Irm",
    "cnc": "contrast:CorrectNContrast",
    "sufficient-inputs": "pruning:SufficientInputs",
    "group-free": "group_free.method:GroupFree",
}
METHODS: dict[str, type[Method]] = {
    name: plugins.resolve(f"shortcutlab.methods.{where}") for name, where in _BUILT_IN.items()
}
ON_EVERY_BACKEND = [name for name, kind in METHODS.items() if not issubclass(kind, TorchMethod)]


def method_class(name: object) -> type[Method]:
    if isinstance(name, str) and ":" in name:
        found = plugins.resolve(name)
        if not (isinstance(found, type) and issubclass(found, Method)) or inspect.isabstract(found):
            raise InputError(f"{name} must be a subclass of shortcutlab.methods.Method with a fit.")
        return found
    if name == OBJECT:
        raise InputError("this experiment's method was a Python object. Pass it again as `method`.")
    known = METHODS.get(str(name))
    if known is None:
        choices = suggest(name, [*METHODS, "module:Class"], most=30)
        raise InputError(f"there is no method called {name!r}. {choices}")
    return known
