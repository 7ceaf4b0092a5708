package dev.tagma.internal.bench;

/** The number, throughput and latencies of the calls of one run. */
public record CallStats(
    long operations, double opsPerSecond, long p50Micros, long p99Micros, long maxMicros) {}
