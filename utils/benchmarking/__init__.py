"""The parts of utils/benchmark.py."""
