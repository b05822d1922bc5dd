"""The installed package: its answers, its errors, and its likeness to the command line."""

import doctest
import json
import math
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import latentcheck as lc
import nbclient
import nbformat
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
COUNTS = lc.Model("y ~ poisson(rate)", m=30, let={"rate": 2})


def test_the_installed_command_gives_the_same_bits():
    expressions = ["P[sum(y) <= 50]", "E[median(y) / (1 + mean(y))]"]
    flags = ["--model", "y ~ poisson(rate)", "-m", "30", "--let", "rate = 2", "--reps", "5000", "--format", "json"]
    printed = subprocess.check_output([Path(sys.executable).with_name("latentcheck"), "eval", *expressions, *flags])
    rows = COUNTS.eval(expressions, reps=5000)
    assert [vars(row) for row in rows] == json.loads(printed)
    assert rows.value[0] == pytest.approx(sum(math.exp(-60) * 60**k / math.factorial(k) for k in range(51)), rel=1e-12)


def test_lists_span_a_grid_and_fractions_are_typed():
    rows = COUNTS.eval("Var[mean(y)]", m=range(2, 4), let={"rate": [Fraction(1, 3), 0.5]})
    assert rows.fraction == [Fraction(1, 6), Fraction(1, 4), Fraction(1, 9), Fraction(1, 6)]
    assert list(rows.to_pandas()["m"]) == rows.to_polars()["m"].to_list() == [2, 2, 3, 3]
    huge = lc.Model("y ~ bernoulli(0.999)", m=2000).eval("E[prod(y)]", method="rational")
    assert huge.fraction == Fraction(999, 1000) ** 2000


def test_claims_are_judged():
    assert COUNTS.check("Var[mean(y)] == rate / m").verdict == "holds"
    refuted = COUNTS.check("E[y^2] == 3 * rate", search={"rate": "1..3"})
    assert (refuted.verdict, bool(refuted)) == ("refuted", False)
    lc.assert_holds(COUNTS, "E[y] == 2.01", within=0.1)
    with pytest.raises(AssertionError, match="counterexample"):
        lc.assert_holds(COUNTS, "E[y] == 2.01")
    with pytest.raises(AssertionError, match="consistent"):
        lc.assert_holds(COUNTS, "E[y] == 2", method="simulation", reps=1e6)


def test_files_and_the_other_commands(tmp_path):
    (tmp_path / "c.toml").write_text('[[claim]]\nmodel = "y ~ poisson(2)"\nstates = "Var[y] == 2"')
    (tmp_path / "s.toml").write_text('[study]\nmodel = "y ~ poisson(2)"\nm = [1, 4]\nexpressions = ["E[sum(y)]"]')
    assert lc.assert_holds(tmp_path / "c.toml", report=tmp_path / "c.html").verdict == "holds"
    assert "<math" in (tmp_path / "c.html").read_text()
    seen = []
    assert lc.study(tmp_path / "s.toml", progress=lambda *counts: seen.append(counts)).value == [2, 8]
    assert seen[-1] == (2, 2)
    assert lc.Model("y ~ poisson(l)").derive("Var[mean(y)]").formula == "l / m"
    short = lc.Model(family="bernoulli", prior="beta(2, 3)", size=4, m=5)
    assert len(short.score()) > 2
    assert short.compare("Var[mu1]", reps=1000)[0].fraction == Fraction(9, 500)


def test_errors_have_a_kind_a_place_and_a_cure():
    with pytest.raises(lc.InputError) as caught:
        lc.Model("y ~ poison(2)").eval("E[y]")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.cure) == ("input", "did you mean `poisson`?")
    assert error.place.startswith("model")
    with pytest.raises(lc.Undefined):
        COUNTS.eval("E[1 / y]")
    with pytest.raises(lc.InputError, match="`seed`"):
        COUNTS.eval("E[y]", sede=1)
    with pytest.warns(lc.NoAnswerWarning):
        assert COUNTS.eval("E[1 / y]", "E[y]").value == [None, 2]


@pytest.mark.parametrize("text", ["(" * 100_000, "-" * 100_000 + "1", "\0", "", "10^10^10^10"], ids=len)
def test_no_text_takes_the_process_down(text):
    with pytest.raises(lc.Error):
        COUNTS.eval(text)


def mean(_):
    return COUNTS.eval("E[y]").value


def test_an_interrupt_from_another_thread_ends_the_call_and_python_goes_on():
    started = threading.Event()
    threading.Thread(target=lambda: (started.wait(), os.kill(os.getpid(), signal.SIGINT)), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        COUNTS.eval("E[sqrt(sum(y))]", method="simulation", reps=1e9, progress=lambda *_: started.set())
    assert mean(0) == 2
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(mean, range(2)).get(timeout=60) == [2, 2]


def test_help_lists_the_options_and_names_no_flag():
    assert "missing_matches:" in lc.estimate_risk.__doc__
    assert "--" not in lc.Model.eval.__doc__


def test_the_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert doctest.testmod(lc).failed == 0
    session = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, "manual", None, 0))
    assert failed == 0 < tried


def test_the_notebook_shows_what_it_gives():
    def shown(notebook):
        outputs = [out["data"] for cell in notebook.cells for out in cell.get("outputs", [])]
        return [(data["text/plain"], data.get("text/html", "").count("<svg")) for data in outputs]

    stored, run = (nbformat.read(ROOT / "examples/checking-a-formula.ipynb", as_version=4) for _ in range(2))
    assert shown(stored) == shown(nbclient.execute(run))
    assert any(plots for _, plots in shown(stored))


def test_a_call_redefines_a_name_but_cannot_misspell_it():
    assert COUNTS.eval("E[y]", let="rate = 5").value == 5
    assert COUNTS.eval("E[y]", let={"rate": np.float32(0.1)}).fraction == Fraction(1, 10)
    with pytest.raises(lc.InputError, match="nothing uses the name `rat`"):
        COUNTS.eval("E[y]", let={"rat": 5})


def test_a_search_takes_a_pair_or_a_range():
    assert "rate in 0.5..3" in COUNTS.check("E[y] == rate", search={"rate": (0.5, 3)}).evidence
    assert "rate in 1:4" in COUNTS.check("E[y] == rate", search={"rate": range(1, 5)}).evidence


def test_a_result_is_copied_sliced_and_true_only_as_a_verdict():
    rows = COUNTS.eval("E[y]", "E[y] > 5")
    copy = pickle.loads(pickle.dumps(rows))
    assert (copy.value, repr(copy), copy[1:][0].value) == ([2, 0], repr(rows), 0)
    with pytest.raises(TypeError, match="only the result of `check`"):
        bool(rows)
    with pytest.raises(AssertionError, match="counterexample"):
        lc.assert_holds(COUNTS.check("E[y] == 3"))
