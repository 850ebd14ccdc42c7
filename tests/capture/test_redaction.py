import msgspec

from judgesvc.capture.redaction import Words, rewritten, strings_of
from judgesvc.core.conversation import render
from judgesvc.core.item import Item


def conversation(word):
    call = {"id": word, "type": "function", "function": {"name": word, "arguments": {word: [word]}}}
    return Item(
        id=word,
        messages=[
            {"role": "user", "name": word, "content": [{"type": "text", "text": word}], word: 1},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": word, "content": word},
            {"role": "assistant", "content": word, "extra": {"role": word, "type": [{word: word}]}},
        ],
        tools=[{"type": word, "function": {"name": word, "parameters": {word: {"type": word}}}}],
        output_b=word,
        references=[word],
        context=[word],
    )


def test_every_string_at_every_depth_is_rewritten():
    words = Words(conversation("secret"), "secret")
    redacted = rewritten(words, lambda text: text.replace("secret", "gone"))
    expected = Words(msgspec.structs.replace(conversation("gone"), id=""), "gone")
    assert msgspec.json.encode(redacted) == msgspec.json.encode(expected)


def test_a_redactor_that_rewrites_everything_leaves_a_conversation_that_can_be_graded():
    for replacement in ("X", "", "role"):
        item = rewritten(Words(conversation("secret")), lambda _, text=replacement: text).item
        assert [turn["role"] for turn in item.messages] == [
            "user",
            "assistant",
            "tool",
            "assistant",
        ]
        assert render(item).output == replacement


def test_the_formats_words_are_spared_only_in_the_formats_places():
    item = Item(messages=[{"role": "user", "content": "assistant", "extra": {"name": "tool"}}])
    assert strings_of(Words(item)) == ["assistant", "extra", "name", "tool"]


def test_keys_that_redact_alike_all_survive():
    item = Item(messages=[{"role": "user", "scores": {"a": 1, "b": 2, "X (2)": 3, "c": 4}}])
    redacted = rewritten(Words(item), lambda text: "X" if len(text) == 1 else text)
    assert redacted.item.messages[0]["scores"] == {"X": 1, "X (2)": 2, "X (2) (2)": 3, "X (3)": 4}
