import codecs

import pytest

from judgesvc.config.load import load_config
from judgesvc.core.errors import InvalidInput

BOX = 'sidecars: {box: {url: "http://127.0.0.1:8081"}}\n'
WHOLE = """\
store: sqlite:///judgesvc.db
listen: {grpc: "127.0.0.1:50051", http: "127.0.0.1:9464"}
sidecars:
  mine: {url: "http://127.0.0.1:8081", timeout_s: 30, max_batch: 32, attempts: 3}
  gpt: {backend: openai, model: m, base_url: "http://127.0.0.1:8000/v1", api_key_env: KEY}
judges:
  correct: {method: reference, sidecar: mine, template: correctness}
  polite: {method: pointwise-bool, sidecar: gpt, prompt: "Er svarið kurteist?"}
  helpful: {method: pointwise-rubric, sidecar: gpt, prompt_file: h.md, scale: [1, 5], pass_at: 0.75}
  better: {method: pairwise, sidecar: gpt, prompt: "Which is better?"}
  jury: {method: panel, seats: [correct, polite, helpful]}
"""
MISTAKES = {
    "sidecar: {}": "sidecar: unknown key; did you mean sidecars?",
    "Judges: {}": "Judges: unknown key; did you mean judges?",
    "store:": "store: is empty",
    "- a": "must be a mapping",
    "a: b: c": "line 1: not valid YAML",
    "store: a\nstore: b": "line 2: not valid YAML: found duplicate key",
    "store: ${NOT_SET_ANYWHERE}": "store: the variable NOT_SET_ANYWHERE is not set",
    "listen: {grpc: 50051}": "listen.grpc: ",
    "sidecars: {s: {}}": "sidecars.s: give it a url",
    "sidecars: {s: {url: 'box:80'}}": "sidecars.s.url: must be an address",
    "sidecars: {s: {backend: opnai}}": "sidecars.s.backend: unknown backend; did you mean openai?",
    "sidecars: {s: {backend: openai, modle: m}}": "sidecars.s.modle: unknown key; did you mean mod",
    "sidecars: {s: {backend: lexical, timeout_s: 0}}": "sidecars.s.timeout_s: should be greater",
    "sidecars: {s: {backend: lexical, daily_cap: 5}}": "sidecars.s.daily_cap: needs price",
    "judges: {j: {method: pointwise}}": "judges.j.method: should be 'pointwise-bool'",
    "judges: {j: {method: pointwise-bool}}": "judges.j: give exactly one of prompt",
    "judges: {j: {method: reference, pass_at: 50}}": "judges.j.pass_at: should be less",
    "judges: {j: {method: reference, pass_at: .nan}}": "judges.j.pass_at: ",
    "judges: {j: {method: reference, scale: [1, 5]}}": "judges.j.scale: has no use",
    "judges: {j: {method: reference, template: corect}}": "did you mean correctness?",
    "judges: {j: {method: reference, sidecar: locl}}": "judges.j.sidecar: unknown sidecar; did you",
    "judges: {j: {method: reference, prompt_file: no.md}}": "judges.j.prompt_file: cannot read",
    "judges: {j: {method: reference, self_consistency_k: 2}}": "must be odd",
    "judges: {j: {method: pointwise-rubric, prompt: p, scale: [5, 1]}}": "judges.j.scale: give the",
    "judges: {j: {method: panel, seats: [a, b]}}": "judges.j.seats: a panel needs three",
    "judges: {'a b': {method: reference}}": "a name is 1 to 64 letters",
    "judges: {a: {method: reference, escalate_to: b}, b: {method: reference, escalate_to: a}}": (
        "form a cycle: "
    ),
    "a: &a [*a]": "contains itself",
}


def load(folder, text):
    path = folder / "judgesvc.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


@pytest.mark.parametrize(("text", "words"), MISTAKES.items())
def test_a_mistake_names_the_file_the_key_and_the_way_out(tmp_path, text, words):
    with pytest.raises(InvalidInput) as refusal:
        load(tmp_path, text)
    assert str(refusal.value).startswith(f"{tmp_path / 'judgesvc.yaml'}: ")
    assert words in str(refusal.value)


def test_a_config_and_its_prompt_saved_on_windows_read_the_same(tmp_path):
    def as_on_windows(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    (tmp_path / "h.md").write_text("Does it help?\nSay how much.\n")
    clean = load(tmp_path, WHOLE)
    (tmp_path / "h.md").write_bytes(as_on_windows("Does it help?\nSay how much.\n"))
    assert load(tmp_path, as_on_windows(WHOLE)) == clean
    assert clean.judges["polite"].criterion.prompt == "Er svarið kurteist?"


def test_with_no_config_correctness_runs_on_the_embedded_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(None)
    assert config.sidecars[config.sidecar_of("correctness")].backend.backend == "local"
    assert load(tmp_path, "# nothing yet\n").judges == config.judges


def test_variables_are_expanded_but_never_in_a_prompt(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "data")
    judge = "judges: {j: {method: pointwise-bool, prompt: 'Is ${PLACE} named?'}}"
    config = load(tmp_path, f"store: sqlite:///${{PLACE}}/$${{PLACE}}.db\n{BOX}{judge}")
    assert config.store_url == f"sqlite:///{tmp_path}/data/${{PLACE}}.db"
    assert config.judges["j"].criterion.prompt == "Is ${PLACE} named?"


def test_a_small_file_that_aliases_make_vast_is_refused(tmp_path):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InvalidInput, match="aliases included"):
        load(tmp_path, "\n".join(["k0: &k0 [x]", *lines]))


@pytest.mark.parametrize(
    "text", ["store: hunter2\nstore: hunter2", "sidecars: {s: {url: 'ftp://u:hunter2@h'}}"]
)
def test_an_error_repeats_no_secret(tmp_path, text):
    with pytest.raises(InvalidInput) as refusal:
        load(tmp_path, text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("line", ["\xa0\xa0level: info", "  level:\xa0info\n  format: json"])
def test_a_no_break_space_is_named(tmp_path, line):
    path = tmp_path / "judgesvc.yaml"
    path.write_text(f"log:\n{line}\n", "utf-8")
    with pytest.raises(InvalidInput, match="line 2 has a no-break space"):
        load_config(path)
