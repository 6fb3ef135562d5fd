import json
from dataclasses import asdict

import numpy as np
import pytest
from support import ROOT

import harmbound as hb
from harmbound.experiments import Experiment, liar_studies

SHORT = 'data = "rows.csv"\nlabel = "y"\nconstraints = "FPR ≤ 0.2"\n'


def test_a_spec_round_trips_with_paths_from_its_own_folder(study, tmp_path, table):
    baselines = ["random", {"estimator": "sklearn.tree.DecisionTreeClassifier", "max_depth": 2}]
    experiment = study(baselines=baselines, delta=[0.1], judge="held-out", held_out_size=0.4, positive="no")
    experiment.save(tmp_path / "deep/spec.toml")
    loaded = Experiment.load(tmp_path / "deep/spec.toml")
    assert table.samefile(loaded.data)
    assert asdict(loaded) | {"data": table} == asdict(experiment)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_three_lines_are_a_spec(encoding, ending, tmp_path):
    (tmp_path / "mine.toml").write_bytes(SHORT.replace("\n", ending).encode(encoding))
    experiment = Experiment.load(tmp_path / "mine.toml")
    assert (experiment.name, experiment.constraints, experiment.bound) == ("mine", ("FPR ≤ 0.2",), "exact")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trails = 3", "Did you mean 'trials'"),
        ("trials = 0", "from 1 up"),
        ("trials = 2.5", "whole number"),
        ("sizes = [1]", "counts of 3"),
        ("sizes = []", "counts of 3"),
        ("sizes = [100.0]", "counts of 3"),
        ("delta = 5", "0.05"),
        ('bound = "t"', "'exact' or 'ttest'"),
        ("sensitive = [1]", "should be text"),
        ('name = "../up"', "file name"),
        ('metric = "accuracyy"', "unknown measure"),
        ('metric = "ACC >= 1"', "no limit"),
        ('baselines = ["logistc"]', "Did you mean 'logistic'"),
        ('baselines = ["random", "random"]', "two methods"),
        ('baselines = [{estimator = "os.system"}]', "not a scikit-learn estimator"),
        ('baselines = [{estimator = "sklearn.svm.SVR"}]', "no classifier"),
        ('baselines = [{estimator = "sklearn.svm.SVC", depth = 1}]', "depth"),
        ('baselines = [{fairlearn = "Parity"}]', "DemographicParity"),
        ("metadata = 5", "path of the Toolkit"),
        ("label_range = [0, 1]", "for a regression"),
        ('text_features = "tfidf"', "column of text"),
        ("format_version = 2", "Upgrade"),
        ("seed = “1”", "straight quotes"),
    ],
)
def test_mistakes_name_the_file(line, message, tmp_path):
    (tmp_path / "mine.toml").write_text(SHORT + line)
    with pytest.raises(hb.HarmboundError, match=f"(?s)mine.toml.*{message}"):
        Experiment.load(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("protocol", "settings"), [("published", ("ttest", "random")), ("defaults", ("exact", "hard"))]
)
def test_init_writes_the_twelve_studies_once(cli, tmp_path, protocol, settings):
    assert cli("experiment", "init", "liar", tmp_path, "--protocol", protocol).status == 0
    specs = [Experiment.load(path) for path in tmp_path.iterdir()]
    assert len({spec.constraints for spec in specs}) == 12
    assert {(s.bound, s.decisions, s.safety_size, s.trials, len(s.sizes)) for s in specs} == {
        (*settings, 0.3, 50, 15)
    }
    assert "already exists" in cli("experiment", "init", "liar", tmp_path).err


def test_format_version_1_opens_whole(cli, tmp_path):
    fixture = ROOT / "tests/fixtures/experiment-v1"
    assert asdict(Experiment.load(fixture / "spec.toml")) == asdict(liar_studies()[0])
    for name in ("experiments.json", "fits.jsonl"):
        (tmp_path / name).write_bytes((fixture / name).read_bytes())
    from harmbound.experiments.folder import read_results

    stored = [json.loads(line) for line in (fixture / "fits.jsonl").read_text().splitlines()]
    assert sorted(read_results(tmp_path)["score"].dropna()) == sorted(
        row["score"] for row in stored if "score" in row
    )
    assert cli("experiment", "plot", tmp_path).status == 0


def test_numpy_numbers_and_an_open_range_are_saved(study, tmp_path):
    study(constraints="Mean_Error <= 1", label_range=(0, np.inf), trials=np.int64(4)).save(
        tmp_path / "a.toml"
    )
    loaded = Experiment.load(tmp_path / "a.toml")
    assert (loaded.label_range, loaded.trials) == ([0, np.inf], 4)
