package dev.tagma.internal.replica.env;

/**
 * How the state is scrubbed in the background. A <i>pass</i> is one scrub of the whole state.
 *
 * @param bytesPerSecond how fast a background pass reads, or 0 for no background passes
 * @param intervalMillis the time from the end of one pass to the start of the next
 */
public record ScrubSettings(
    long bytesPerSecond, long intervalMillis, LastScrubStore lastScrubStore) {}
