import pytest

from localjudge.engine.chat import frame
from localjudge.values.errors import ModelError

MESSAGE = "{{ messages[0].content }}"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ bos_token }}[" + MESSAGE + "]{{ eos_token }}", ("<s>[", "]</s>")),
        ("{{ strftime_now('%d %b %Y') }}" + MESSAGE + ":", ("01 Jan 2025", ":")),
        ("{{ {'a': '<é>'} | tojson }}" + MESSAGE + ":", ('{"a": "<é>"}', ":")),
        (MESSAGE + "{%- generation -%} : {%- endgeneration %}", ("", ":")),
        (MESSAGE + "{% for c in ':!' %}{{ c }}{% break %}{% endfor %}", ("", ":")),
        (MESSAGE + "{{ 'think' if enable_thinking is not false else 'say' }}", ("", "say")),
        (MESSAGE + "<think>", ("", "<think>\n</think>\n\n")),
        (MESSAGE + "<a|think>", ("", "<a|think>\n</a|think>\n\n")),
        (MESSAGE + "[THINK]", ("", "[THINK]\n[/THINK]\n\n")),
        (MESSAGE + "<think></think>", ("", "<think></think>")),
        (MESSAGE + "<|channel>thought\n", ("", "<|channel>thought\n<channel|>")),
        ("{{ tools | length }}{% for tool in tools %}{% endfor %}" + MESSAGE + ":", ("0", ":")),
        ("{{ 'tools' if tools is not none }}" + MESSAGE + ":", ("", ":")),
        (MESSAGE + "<|start|>assistant", ("", "<|start|>assistant<|channel|>final<|message|>")),
    ],
)
def test_a_template_gives_the_text_around_the_message(template, expected):
    assert frame(template, bos="<s>", eos="</s>") == expected


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% if %}", "TemplateSyntaxError"),
        ("{{ raise_exception('a system message is required') }}", "a system message is required"),
        ("{{ messages.__class__.__name__ }}" + MESSAGE, "SecurityError"),
        ("{{ 1 / 0 }}", "ZeroDivisionError"),
        ("chatml", "exactly once"),
        (MESSAGE * 2, "exactly once"),
    ],
)
def test_a_template_that_cannot_be_used_says_why(template, message):
    with pytest.raises(ModelError, match=message):
        frame(template, bos="", eos="")
