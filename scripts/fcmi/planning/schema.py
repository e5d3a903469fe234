"""Every config key, with its limits. config/schema.json is made from these models."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from fcmi.data.sources import BUILT_IN
from fcmi.losses import LOSSES
from fcmi.training.learners import kind_of

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def _safe_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"the name {name!r} becomes a file name: use up to 64 of A-Z a-z 0-9 _ -")
    return name


def _scalars(value: Any) -> Any:
    """Snakemake hands over `1e-3`, and every nested `--config` value, as text."""
    if isinstance(value, dict):
        return {key: _scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scalars(item) for item in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return {
        "true": True,
        "True": True,
        "false": False,
        "False": False,
        "null": None,
        "None": None,
    }.get(value, value)


Name = Annotated[str, AfterValidator(_safe_name)]
Count = Annotated[int, Field(ge=1, le=10**6)]
Size = Annotated[int, Field(ge=2, le=10**6)]
Masks = Annotated[int, Field(ge=2, le=10_000)]
Supersamples = Annotated[int, Field(ge=1, le=1000)]
Seed = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["float32", "bfloat16"]
Params = Annotated[dict[str, Any], BeforeValidator(_scalars)]
Reference = Annotated[str, Field(pattern=r"^.+[.:]\w+$")]
OneOrMore = BeforeValidator(_listed), Field(min_length=1, max_length=1000)
Texts = Annotated[list[str], *OneOrMore, AfterValidator(_distinct)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class PoolData(Settings):
    classes: Annotated[Texts, Field(min_length=2)] | None = None
    label_noise: float = Field(default=0.0, ge=0, le=1)


class BuiltInData(PoolData):
    name: Literal[*BUILT_IN]  # type: ignore[valid-type]


class OwnData(PoolData):
    path: str
    label: str | None = None
    inputs: str | None = None
    ignore: Texts | None = None
    one_hot: Texts | None = None
    decimal: Literal[".", ","] | None = None
    size: int | None = Field(default=None, ge=1, le=4096)


class Clusters(Settings):
    classes: int = Field(ge=2, le=32)
    separation: float = Field(ge=0)


class GaussianData(Settings):
    gaussian: Clusters


class Sgld(Settings):
    noise: Literal["published", "langevin"] = "langevin"
    decay: float = Field(default=0.9, gt=0, le=1)
    period: Count = 100
    beta_min: Positive = 100.0
    beta_max: Positive = 4000.0
    track_runs: int = Field(default=4, ge=0)
    track_every: Count = 20
    track_examples: Size = 100


class TorchLearner(Settings):
    optimizer: Literal["adam", "sgd", "sgld"] = "adam"
    lr: Positive = 1e-3
    momentum: float = Field(default=0.0, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    batch_size: Size = 128
    epochs: Count = 20
    predict_every: Count | None = None
    mean: Annotated[list[float], *OneOrMore] = [0.0]
    std: Annotated[list[Positive], *OneOrMore] = [1.0]
    augment: bool = False
    resize: int | None = Field(default=None, ge=1, le=4096)
    sgld: Sgld | None = None
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _options_fit_optimizer(self) -> Self:
        foreign = {
            "adam": ["momentum", "sgld"],
            "sgd": ["sgld"],
            "sgld": ["momentum", "weight_decay"],
        }
        for key in foreign[self.optimizer]:
            if getattr(self, key):
                raise ValueError(f"`{key}` does not apply to the optimizer {self.optimizer}")
        if self.optimizer == "sgld":
            self.sgld = self.sgld or Sgld()
        return self


class NetworkLearner(TorchLearner):
    network: Literal["cnn", "resnet18", "resnet50"]
    width: int = Field(default=1, ge=1, le=64)
    weights: str | None = None

    @model_validator(mode="after")
    def _options_fit_network(self) -> Self:
        if self.weights if self.network == "cnn" else self.width != 1:
            raise ValueError("`width` is for the cnn only, and `weights` for a ResNet only")
        return self


class ModuleLearner(TorchLearner):
    module: Reference
    params: Params = {}


class EstimatorLearner(Settings):
    estimator: Reference
    params: Params = {}


class FunctionLearner(Settings):
    function: Reference
    params: Params = {}


class Descent(Settings):
    lr: Positive = 0.01
    steps: Count = 500
    stop_at: Positive = 0.99


class LinearLearner(Settings):
    linear: Descent


DATA_KINDS = ("name", "path", "gaussian")


def _data_tag(value: Any) -> str | None:
    keys = value if isinstance(value, dict) else getattr(type(value), "model_fields", ())
    return next((f"<{kind}>" for kind in DATA_KINDS if kind in keys), None)


def _learner_tag(value: Any) -> str:
    keys = value if isinstance(value, dict) else getattr(type(value), "model_fields", {})
    return f"<{kind_of(keys)}>"


def _needs(tag: Any, keys: str) -> Discriminator:
    return Discriminator(tag, custom_error_type="kind", custom_error_message=f"needs one of {keys}")


Data = Annotated[
    Annotated[BuiltInData, Tag("<name>")]
    | Annotated[OwnData, Tag("<path>")]
    | Annotated[GaussianData, Tag("<gaussian>")],
    _needs(_data_tag, "`name`, `path` and `gaussian`"),
]
Learner = Annotated[
    Annotated[NetworkLearner, Tag("<network>")]
    | Annotated[ModuleLearner, Tag("<module>")]
    | Annotated[EstimatorLearner, Tag("<estimator>")]
    | Annotated[FunctionLearner, Tag("<function>")]
    | Annotated[LinearLearner, Tag("<linear>")],
    _needs(_learner_tag, "`estimator`, `function`, `module`, `network` and `linear`"),
]


class Loss(Settings):
    name: Literal[*LOSSES] = "zero_one"  # type: ignore[valid-type]
    scale: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.scale and self.name == "zero_one":
            raise ValueError("zero_one takes no `scale`")
        if not (self.scale or LOSSES[self.name].scale):
            raise ValueError(f"{self.name} is unbounded: give `scale`, the loss that counts as 1")
        return self


class Sweep(Settings):
    setting: str = Field(pattern=r"^(data|learner|loss)(\.\w+)+$")
    values: Annotated[list[Any], *OneOrMore, BeforeValidator(_scalars), AfterValidator(_distinct)]


class Protocol(Settings):
    """What an experiment and `fcmi.measure` have in common."""

    masks: Masks = 30
    seed: Seed = 0
    seeding: Literal["per_run", "fixed"] = "per_run"
    loss: Loss = Loss()


class Experiment(Protocol):
    data: Data
    learner: Learner
    n: Annotated[list[Size], *OneOrMore, AfterValidator(_distinct)]
    supersamples: Annotated[list[Supersamples], *OneOrMore] = [5]
    sweep: Sweep | None = None
    masks_per_job: Count = 30
    supersamples_per_job: Count = 1

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if len(self.supersamples) not in (1, len(self.n)):
            raise ValueError("`supersamples` must be one number, or one for each n")
        if LOSSES[self.loss.name].output == "values":
            classified = (
                not isinstance(self.data, OwnData) or self.data.classes or self.data.label_noise
            )
            if classified or isinstance(self.learner, LinearLearner):
                raise ValueError(
                    f"the loss {self.loss.name} needs real targets from `path`, so `name`, "
                    "`gaussian`, `classes`, `label_noise` and `linear` do not apply"
                )
        return self


class Figure(Settings):
    experiment: str
    x: Literal["n", "epoch", "sweep"] = "n"
    curves: Texts
    n: Size | None = None
    title: str = ""
    spacing: Literal["even", "linear"] = "even"
    floors: bool = True
    zoom: Texts | None = None


class Config(Settings):
    preset: Literal["quick", "paper"]
    data_dir: str
    mirror: Annotated[str, Field(pattern=r"^https?://")] | None = None
    device: Device
    jobs_per_gpu: Count
    cuda_graphs: bool
    seed: Seed | None = None
    masks: Masks | None = None
    supersamples: Supersamples | None = None
    masks_per_job: Count | None = None
    precision: Precision | None = None
    experiments: dict[Name, Experiment] = {}
    figures: dict[Name, Figure] = {}


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=2))
