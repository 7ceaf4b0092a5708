package dev.tagma.internal.replica.env;

import dev.tagma.internal.time.Clock;

/** What every stage of a replica gets from outside. */
public record StageContext(Clock clock, StageFactory stages, ReplicaListener listener) {}
