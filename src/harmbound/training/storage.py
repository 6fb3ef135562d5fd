"""Model files: one zip of JSON, safetensors and, for a user's own preprocessor, skops. Loading runs no code."""

import hashlib
import json
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from sklearn.base import clone
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif

from harmbound.certificates.certificate import Certificate
from harmbound.data.atomic import StrPath, replacing
from harmbound.data.versions import check_stamp, stamp
from harmbound.errors import HarmboundError, HarmboundWarning, InputError, listing
from harmbound.text.features import TextFeatures
from harmbound.training.classifier import SeldonianClassifier
from harmbound.training.features import TableFeatures
from harmbound.training.ladder import Linear

FORMAT_VERSION = 1
_MANIFEST, _SUMS = "model.json", "checksums.json"
_WEIGHTS, _FEATURES, _PREPROCESSOR = "weights.safetensors", "features.json", "preprocessor.skops"
_MOST_BYTES = 2 << 30
_HARMLESS = (TableFeatures, TextFeatures, chi2, f_classif, mutual_info_classif)
_TRUSTED = ["numpy.dtype", *(f"{known.__module__}.{known.__name__}" for known in _HARMLESS)]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"cannot save a model that holds {value!r}. Use numbers, text or booleans.")


def _json(document: object) -> bytes:
    return json.dumps(document, indent=1, allow_nan=False, default=_plain).encode()


def _untrusted(stored: bytes, trusted: Sequence[str]) -> list[str]:
    import skops.io

    return [name for name in skops.io.get_untrusted_types(data=stored) if name not in [*_TRUSTED, *trusted]]


def _preprocessor_members(preprocessor: Any) -> dict[str, bytes]:
    if preprocessor is None:
        return {}
    if type(preprocessor) is TableFeatures:
        return {_FEATURES: _json(preprocessor.to_state())}
    import skops.io

    try:
        stored = skops.io.dumps(preprocessor)
        foreign = _untrusted(stored, [])
        skops.io.loads(stored, trusted=[*_TRUSTED, *foreign])
    except Exception as error:  # skops raises whatever the user's object provokes
        raise InputError(
            f"the preprocessor cannot be saved ({error}). Build it from importable classes and functions."
        ) from error
    if foreign:
        warnings.warn(f"loading this model will need trusted={foreign}", HarmboundWarning, stacklevel=4)
    return {_PREPROCESSOR: stored}


def _check_weights(model: SeldonianClassifier, what: str) -> None:
    training = model.certificate_.training
    weights = Linear(model.coef_[0], float(model.intercept_[0]))
    if training is None or weights.fingerprint() != training.model_fingerprint:
        raise InputError(f"the weights of {what} are not those that were certified. Fit the model again.")


def _members(model: SeldonianClassifier) -> dict[str, bytes]:
    parameters = {
        name: value for name, value in model.get_params(deep=False).items() if name != "preprocessor"
    }
    if isinstance(model.random_state, np.random.RandomState):
        parameters["random_state"] = None
    manifest = {
        **stamp("model", FORMAT_VERSION),
        "estimator": "SeldonianClassifier",
        "parameters": parameters,
        "classes": model.classes_,
        "positive_class": model._positive,
        "feature_count": getattr(model, "n_features_in_", None),
        "feature_names": getattr(model, "feature_names_in_", None),
        "certificate": model.certificate_.to_dict(),
    }
    members = {_MANIFEST: _json(manifest), **_preprocessor_members(model.preprocessor_)}
    if model.certificate_.passed:
        _check_weights(model, "this model")
        members[_WEIGHTS] = safetensors.numpy.save({"coef": model.coef_, "intercept": model.intercept_})
    return members


def _checksums(members: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}


def save(model: SeldonianClassifier, path: StrPath) -> None:
    """Write a fitted model, with its preprocessing and its certificate, to one file."""
    if not isinstance(model, SeldonianClassifier) or not hasattr(model, "certificate_"):
        raise InputError(
            "save takes a fitted SeldonianClassifier. Call fit first, and give pipeline steps as preprocessor=."
        )
    members = _members(model)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in {**members, _SUMS: _json(_checksums(members))}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _read(path: StrPath) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(Path(path)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"{path} unpacks to more than 2 GiB, which no harmbound model does")
            return {name: archive.read(name) for name in archive.namelist()}
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Give the file that fit wrote.") from error
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a harmbound model, or was cut short or damaged ({error})") from error


def _preprocessor(members: dict[str, bytes], path: StrPath, trusted: Sequence[str]) -> Any:
    if _FEATURES in members:
        return TableFeatures.from_state(json.loads(members[_FEATURES]))
    if _PREPROCESSOR not in members:
        return None
    import skops.io

    if foreign := _untrusted(members[_PREPROCESSOR], trusted):
        raise InputError(
            f"{path} holds types that could run code: {listing(foreign)}\n"
            f"  If you trust them, call harmbound.load with trusted={foreign}."
        )
    return skops.io.loads(members[_PREPROCESSOR], trusted=[*_TRUSTED, *trusted])


def _restore(members: dict[str, bytes], path: StrPath, trusted: Sequence[str]) -> SeldonianClassifier:
    manifest = json.loads(members.get(_MANIFEST, b"null"))
    check_stamp(manifest, "model", FORMAT_VERSION, str(path))
    if json.loads(members.pop(_SUMS, b"null")) != _checksums(members):
        raise InputError(f"{path} was edited after it was saved, so its certificate is void. Restore it.")
    preprocessor = _preprocessor(members, path, trusted)
    template = None if preprocessor is None else clone(preprocessor)
    model = SeldonianClassifier(**manifest["parameters"], preprocessor=template)
    model.preprocessor_, model.classes_ = preprocessor, np.array(manifest["classes"])
    model._positive, model.certificate_ = (
        manifest["positive_class"],
        Certificate.from_dict(manifest["certificate"]),
    )
    if manifest["feature_count"] is not None:
        model.n_features_in_ = manifest["feature_count"]
    if manifest["feature_names"] is not None:
        model.feature_names_in_ = np.array(manifest["feature_names"], dtype=object)
    if model.certificate_.passed:
        weights = safetensors.numpy.load(members[_WEIGHTS])
        model.coef_, model.intercept_ = weights["coef"], weights["intercept"]
        _check_weights(model, str(path))
    return model


def load(path: StrPath, *, trusted: Sequence[str] = ()) -> SeldonianClassifier:
    """Read a model that `save` or `harmbound fit` wrote.

    `trusted` names the types, beyond scikit-learn's and harmbound's, that its preprocessor may hold.
    """
    members = _read(path)
    try:
        return _restore(members, path, trusted)
    except HarmboundError:
        raise
    except (ImportError, AttributeError) as error:
        raise InputError(f"{path} needs code that is not installed here: {error}") from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
