"""Our reading of YAML and JSON, against kubectl's."""

import io
import json
import random
import re
import subprocess
import tracemalloc

import pytest
import yaml

from compliance_operator.core.scanners.documents import BadDocument, documents
from compliance_operator.core.scanners.streams import sections
from compliance_operator.core.scanners.streams.pieces import pieces_of
from tests.cluster.control_plane import TOOLS

HEAD = "apiVersion: example.test/v1\nkind: Sample\nmetadata: {name: sample}\n"
WORDS = "= y Y n yes No ON off oN true True TRUE tRue false ~ null Null nULL << 0000-00-00 2001-12-14 2001-13-45"
NUMBERS = "0 -0 +1 007 0644 089 0o17 0O17 0x1F -0x1f 0b101 0b2 1_000 _1 1__0 1:30 1.0 1.5 .5 5. 1e3 1E-2 1e400 1.2.3 +"
SCALARS = [
    *WORDS.split(),
    *NUMBERS.split(),
    *("2001-12-14T21:59:43Z", "9223372036854775807", "a b", "é😀", '"\\U0001F600\\x41\\0"', "'yes'", '"1"', "''"),
    *("!!str 1", '!!int "7"', "!!float 2", '!!bool "yes"', "!!binary aGk=", "!custom true", "! 12", "!!null ~"),
]
KEYS = ["a", "b", "c", "=", "y", "off", "0x10", "1.5", '"<<"', "2001-12-14"]


def by_kubectl(content):
    """None if it refuses."""
    command = [TOOLS / "kubectl", "--kubeconfig=/dev/null", "patch", "--local", "-f-", "--type=merge", "-p{}", "-ojson"]
    done = subprocess.run(command, input=content, capture_output=True)
    printed = re.split(rb"(?m)(?<=^\})\n", done.stdout)
    return None if done.returncode else [json.loads(each) for each in printed if each]


def by_us(content):
    try:
        return [value for _, value in documents(content)]
    except BadDocument:
        return None


def exactly(value):
    """To Python, True equals 1, and so does 1.0."""
    return json.dumps(value, sort_keys=True, indent=1)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.anchors = {}  # whether each stands for a mapping; None while it is open

    def alias(self, only_mappings):
        names = [name for name, is_mapping in self.anchors.items() if is_mapping in (True, only_mappings)]
        return f"*{self.random.choice(names)} " if names else "{}"

    def value(self, margin):
        form = self.random.choice(["scalar"] * 3 + ["alias", "text"] + ["mapping", "list"] * (len(margin) < 6) * 2)
        if form == "alias":
            return self.alias(only_mappings=False)
        anchor = self.random.choice(["p", "q", "", ""])
        if self.anchors.get(anchor, True) is None:
            anchor = ""
        self.anchors |= {anchor: None} if anchor else {}
        if form == "mapping":
            text = self.mapping(margin + "  ")
        elif form == "list":
            text = "".join(f"\n{margin}  - {self.value(margin + '  ')}" for _ in range(self.random.randint(1, 3)))
        elif form == "text":
            text = f"{self.random.choice(['|', '|-', '>', '|+'])}\n{margin}   --- one\n{margin}   two\n"
        else:
            text = self.random.choice(SCALARS)
        self.anchors |= {anchor: form == "mapping"} if anchor else {}
        return f"&{anchor} {text}" if anchor else text

    def mapping(self, margin):
        lines = []
        for _ in range(self.random.randint(1, 5)):
            if self.random.random() < 0.25:
                merged = [self.alias(only_mappings=True), "{a: merged, b: merged}", "{b: other, c: other}"]
                several = f"[{', '.join(self.random.sample(merged, 2))}]"
                lines.append(f"<<: {self.random.choice([*merged, several])}")
            else:
                lines.append(f"{self.random.choice(KEYS)}: {self.value(margin)}")
        return "".join(f"\n{margin}{line}" for line in lines)


def test_seeded_documents_read_as_kubectl_reads_them():
    texts = [f"{HEAD}spec:{Writer(seed).mapping('  ')}\n" for seed in range(400)]
    texts += [f"{HEAD}spec: {scalar}\n" for scalar in SCALARS]
    content = "---\n".join(texts).encode()

    for text, ours, theirs in zip(texts, by_us(content), by_kubectl(content), strict=True):
        assert exactly(ours) == exactly(theirs), text


def sample(spec):
    return f'{{"apiVersion": "example.test/v1", "kind": "Sample", "metadata": {{"name": "a"}}, "spec": {spec}}}'


@pytest.mark.parametrize(
    "text",
    [
        sample('["\\ud83d\\ude00", "\\/", 1.0, 1e2, {"a": 1, "a": 2}]'),
        sample(1) + sample(2),
        sample("{a: yes}"),
        f"{sample(1)}\n--- # and YAML\n{HEAD}",
        f'{{"apiVersion": "v1", "items": [{sample(1)}], "kind": "List"}}',
        f"apiVersion: v1\nitems:\n- &one {sample(1)}\n- *one\nkind: List\n",
        "apiVersion: v1\nitems: [{metadata: {name: a}}]\nkind: PodList\n",
        f"{HEAD}spec: &a [&a 1, *a]\nstatus: *a\n",
        f'{HEAD}spec: "\\ud83d\\ude00"\n',
        f"{HEAD}spec: &a [*a]\n",
        f"{HEAD}spec: {{<<: 1}}\n",
        f"{HEAD}spec: {{~: 1}}\n",
        f"{HEAD}spec: !!int one\n",
    ],
)
def test_odd_documents_are_read_or_refused_as_by_kubectl(text):
    assert exactly(by_us(text.encode())) == exactly(by_kubectl(text.encode()))


def test_items_count_whichever_kind_their_holder_claims():
    content = f"apiVersion: v1\nkind: ConfigMap\nitems: [{sample(1)}]\n".encode()

    assert by_kubectl(content)[0] in by_us(content)


@pytest.mark.parametrize("block", [16, 17, 23, 50])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_it_is_the_same_wherever_a_block_ends(monkeypatch, block, encoding):
    listing = json.dumps({"items": [json.loads(sample(10**n)) for n in range(9)], "kind": "List"}, indent=1)
    text = f"---\n{HEAD}spec: |\n  é😀\n---\n---\n{listing}\n---\n{sample('{a: b}')}\n---\n{HEAD}" * 3
    content = text.replace("\n", "\r\n").encode(encoding)
    expected = list(documents(content))

    monkeypatch.setattr(sections, "BLOCK", block)

    assert list(documents(content)) == expected
    assert [line for line, _ in expected[:3]] == [2, 11, 19]


@pytest.mark.parametrize("dump", [json.dumps, lambda value: yaml.dump(value, Dumper=yaml.CSafeDumper)])
def test_a_list_is_never_in_memory_whole(dump):
    items = [json.loads(sample(f'"{"x" * 20_000}"')) for _ in range(500)]
    source = io.BytesIO(dump({"apiVersion": "v1", "items": items, "kind": "List"}).encode())
    text = sections.Sections(source)

    tracemalloc.start()
    text.advance()
    count = sum(1 for _ in pieces_of(text))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert count == 500
    assert peak < source.tell() / 3


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 500,
        '{"a":' * 100_000,
        sample("[" * 70 + "]" * 70),
        "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9 if n else 'x'}]\n" for n in range(12)),
        "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}' if n else 'x'}]\n" for n in range(100)),
        f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]",
    ],
    ids=["deep", "deep JSON", "deep whole JSON", "many aliases", "deep aliases", "long aliases"],
)
def test_too_much_is_refused(text):
    with pytest.raises(BadDocument, match="64 levels"):
        list(documents(text.encode()))
