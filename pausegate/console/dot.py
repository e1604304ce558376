"""Lays out the DOT on standard input. A process of its own, since Graphviz holds the GIL for seconds."""

import sys

import pygraphviz

if __name__ == "__main__":
    sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.read()).draw(format="json0", prog="dot"))
