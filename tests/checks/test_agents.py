import pytest

from localjudge.checks import called_in_order, called_only, tool_failed, valid_json
from localjudge.conversations import Conversation

ORDER = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}


def steps(*names, **last):
    messages = [{"role": "user", "content": "Refund me."}]
    for number, name in enumerate(names):
        call = {"id": f"c{number}", "function": {"name": name, "arguments": "{}"}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "content": "Done.", "tool_call_id": f"c{number}"})
    messages[-1] |= last
    return messages


@pytest.mark.parametrize(
    ("check", "messages", "status"),
    [
        (called_in_order("find", "pay"), steps("log", "find", "log", "pay"), "pass"),
        (called_in_order("find", "pay"), steps("pay", "find"), "fail"),
        (called_in_order(["find", "find"]), steps("find"), "fail"),
        (called_only("find", "pay"), steps("find"), "pass"),
        (called_only("find"), steps("find", "delete"), "fail"),
        (called_only(), steps("find"), "fail"),
        (called_only(), steps(), "pass"),
        (tool_failed(), steps("pay", is_error=True), "pass"),
        (tool_failed("pay"), steps("find", "pay", content="Error: declined"), "pass"),
        (tool_failed("find"), steps("find", "pay", content="Error: declined"), "fail"),
        (tool_failed(), steps("pay", content="TimeoutError: no reply"), "pass"),
        (tool_failed(), steps("pay", content='{"error": "declined"}'), "pass"),
        (tool_failed(), steps("pay", content='{"success": false}'), "pass"),
        (tool_failed(), steps("pay", content='{"error": null}'), "fail"),
        (tool_failed(), steps("find", content="Error rates fell in May."), "fail"),
        (tool_failed(), steps("pay", content="An error occurred while running it."), "pass"),
        (tool_failed(), steps("pay", content="Error 500: down"), "pass"),
        (tool_failed(), steps("pay", content="{'error': 'denied'}"), "pass"),
        (tool_failed(), steps("pay", content='{"isError": true}'), "pass"),
        (tool_failed(), steps("pay", content='{"status": "failed"}'), "pass"),
        (tool_failed(), steps("pay", content='{"errors": []}'), "fail"),
        (tool_failed(), steps("find", content='{"build": 7, "status": "failed"}'), "fail"),
        (tool_failed(), steps("pay")[:-1], "abstain"),
        (tool_failed("pay"), steps("pay", tool_call_id="other", is_error=True), "abstain"),
    ],
)
def test_tool_calls(check, messages, status):
    opposite = {"pass": "fail", "fail": "pass"}.get(status, status)
    assert [way.run("Done.", messages).status for way in (check, ~check)] == [status, opposite]


def test_a_failed_call_stops_a_conversation_at_its_result():
    chat = Conversation().check_each(~tool_failed("pay"))
    *before, result = steps("find", "pay", content="Declined.", is_error=True)
    chat.extend(before)
    with pytest.raises(AssertionError, match="pay failed: Declined"):
        chat.extend([result])


@pytest.mark.parametrize(
    ("schema", "text", "status", "cause"),
    [
        (ORDER, '{"id": 7}', "pass", "fits"),
        (ORDER, '{"id": "7"}', "fail", "$.id"),
        (ORDER, "{}", "fail", "'id' is a required"),
        (ORDER, "Sure!", "fail", "not JSON"),
        ({"$ref": "#/$defs/order", "$defs": {"order": ORDER}}, "[]", "fail", "object"),
    ],
)
def test_a_json_schema(schema, text, status, cause):
    result = valid_json(schema).run(text)
    assert (result.status, cause in result.reasoning) == (status, True)


def test_a_schema_opens_nothing_that_it_refers_to(tmp_path):
    (path := tmp_path / "other.json").write_text('{"type": "object"}')
    result = valid_json({"$ref": path.as_uri()}).run("{}")
    assert (result.status, "Unresolvable" in result.reasoning) == ("error", True)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: valid_json({"type": "text"}), "no JSON Schema"),
        (lambda: valid_json({"name": "string"}), "any JSON would fit"),
        (lambda: called_in_order("pay"), "two tools"),
        (lambda: called_only("pay", " "), "blank"),
    ],
)
def test_misuse(misuse, cause):
    with pytest.raises(ValueError, match=cause):
        misuse()


def test_a_lone_call_without_its_result_may_have_failed():
    assert tool_failed().run(steps("pay")[-2], "Pay it.").status == "abstain"


def test_messages_inside_other_data_are_not_taken_for_no_call():
    result = called_only("find").run({"messages": steps("pay")}, [{"role": "user", "content": "?"}])
    assert (result.status, '"messages"' in result.reasoning) == ("error", True)
