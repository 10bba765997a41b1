"""A spoiled file is read and usable, or is refused with the documented error and a cause."""

import json

import pytest
from hypothesis import HealthCheck, given, settings

from tests.abuse.damage import spoiled, with_one_change
from tests.abuse.files import CALIBRATION, JSON_KINDS, KINDS, MANIFEST

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.mark.parametrize("name", KINDS)
def test_stray_and_missing_bytes(name, tmp_path):
    kind = KINDS[name]
    sound = kind.content(tmp_path)
    assert kind.refusal(sound, tmp_path) is None

    @settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=HealthCheck)
    @given(spoiled(sound))
    def check(content):
        kind.refusal(content, tmp_path)

    check()


@pytest.mark.parametrize("name", JSON_KINDS)
def test_a_strange_value_in_each_place(name, tmp_path):
    kind = JSON_KINDS[name]
    changed = with_one_change(kind.content(tmp_path))
    refusals = [kind.refusal(content, tmp_path) for content in changed]
    assert None in refusals
    assert any(refusals)


def first_fit(**changes):
    return {"fits": [CALIBRATION.fits[0].to_dict() | changes]}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            first_fit(parameters={"slope": "0.5", "intercept": 0}),
            "At fits.0.parameters.slope: Input should be a valid number, not '0.5'.",
        ),
        (first_fit(parameters={"slope": True, "intercept": 0}), "valid number, not True."),
        (first_fit(parameters={"slope": 2}), "'intercept' is missing in fits.0.parameters."),
        (first_fit(criterion=["is brief"]), "At fits.0.criterion: Input should be a valid string"),
        (first_fit(criteria="is brief"), "The key 'criteria' is unknown in fits.0."),
        ({"version": "1"}, "version '1'"),
        ({"model": "scripted"}, "At model: Input should be an object, not 'scripted'."),
    ],
)
def test_a_calibration_names_the_key_that_is_wrong(changes, cause, tmp_path):
    content = json.dumps(CALIBRATION.to_dict() | changes).encode()
    assert cause in KINDS["calibration"].refusal(content, tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": "big"}, "size: Input should be a valid integer"),
        ({"size": 10**15}, "do not have the size"),
        ({"model": "hf:no repo"}, "'hf:no repo' names no model"),
    ],
)
def test_a_bundle_names_what_is_wrong_in_its_manifest(changes, cause, tmp_path):
    assert cause in KINDS["manifest"].refusal(json.dumps(MANIFEST | changes).encode(), tmp_path)
