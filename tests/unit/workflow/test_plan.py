"""The plan only reads, and finds out each slow thing once."""

import pytest

from fcmi.base.yaml_files import read_yaml
from fcmi.workflow import paths
from fcmi.workflow.plan.cache import PlanCache
from project import ROOT


def test_planning_writes_nothing(plan, project):
    before = set(project.folder.rglob("*"))
    assert plan(**project.config).points["toy"][0].variant.pool.size == 60
    assert set(project.folder.rglob("*")) == before


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"key": "0", "size": 9', b"\xff\xfe"])
def test_a_finding_is_kept_and_a_damaged_one_is_found_again(tmp_path, monkeypatch, damage):
    def answer(value):
        return PlanCache(saves=True).answer("question", lambda: value)

    monkeypatch.chdir(tmp_path)
    assert [answer(1), answer(2)] == [1, 1]
    (file,) = tmp_path.glob(paths.PLAN_CACHE.format(key="*"))
    file.write_bytes(damage)
    assert [answer(3), answer(4)] == [3, 3]


def test_the_environment_for_cuda_differs_only_in_its_build_of_torch():
    plain, cuda = (read_yaml(ROOT / f"envs/training{kind}.yaml") for kind in ("", "_cuda"))
    assert set(cuda["dependencies"]) ^ set(plain["dependencies"]) == {
        "pytorch >=2.11",
        "pytorch >=2.11 cuda*",
    }
