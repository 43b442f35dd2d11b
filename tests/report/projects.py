"""A user's project with a few small kernels, whose faults are switched on by name."""

import json
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

HOSTILE = "<script>alert(1)</script>&amp;]]>"

KERNELS = r"""
#include "kernel_harness.h"

static kh_status maximum(const kh_case *c)
{
    const int8_t *a = c->inputs[0].data, *b = c->inputs[1].data;
    int8_t *out = c->output->data;
    if (c->inputs[0].count != c->output->count || c->inputs[1].count != c->output->count)
        return kh_decline("no broadcasting");
    for (int32_t i = 0; i < c->output->count; i++) {
        out[i] = a[i] > b[i] ? a[i] : b[i];
#if WRONG
        if (a[i] == 100 && b[i] < -120)
            out[i] = 99;
#endif
#if SLOW
        for (volatile int wait = 0; wait < 4; wait++) {}
#endif
    }
#if WRONG
    kh_print("HOSTILE\x01\x1b[31m\xff");
#endif
    return KH_OK;
}
KH_KERNEL(maximum, KH_TYPE(INT8), maximum);

static kh_status reshape(const kh_case *c)
{
    __builtin_memcpy(c->output->data, c->inputs[0].data, c->output->count);
    return KH_OK;
}
KH_KERNEL(reshape, KH_TYPE(INT8), reshape);
""".replace("HOSTILE", HOSTILE)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("kernels.c", KERNELS)
        self.write("pytest.ini", "[pytest]\nkernel_suite = true\neffort = quick\n")

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def command(self, *arguments, wrong=False, slow=False):
        defines = f"{{ WRONG = {wrong:d}, SLOW = {slow:d} }}"
        self.write("mine.toml", f'sources = ["kernels.c"]\ndefines = {defines}\n')
        return [sys.executable, "-m", "pytest", "-q", "--kernels=mine.toml", *arguments]

    def run(self, *arguments, **faults):
        command = self.command(*arguments, **faults)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def json(self, name="out/report.json"):
        return json.loads((self.folder / name).read_text())

    def page(self):
        return Page((self.folder / "out/report.html").read_text("utf-8"))

    def junit(self):
        cases = ElementTree.parse(self.folder / "junit.xml").iter("testcase")
        return {case.get("name"): case for case in cases}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [element[attribute] for element in self.elements if attribute in element]

    def cell(self, kernel, board="virtual-m4"):
        start = f"{kernel} on {board}:"
        (cell,) = (e for e in self.elements if e.get("title", "").startswith(start))
        return cell
