"""Timings, recorded results, and the plain implementation that they are measured against."""
