package dev.tagma.internal.replica.env;

/**
 * Everything that a replica gets from outside. A server supplies real clocks, threads, disks and
 * counters, and the simulator supplies simulated ones. Each stage is given only the parts that it
 * uses.
 *
 * @param verifiers how many stages check signatures. If checking a USIG certificate needs the
 *     counter's daemon, clients get as many stages again
 */
public record Environment(
    StageContext context,
    int verifiers,
    OrderingEnvironment ordering,
    ExecutionEnvironment execution,
    ReplicaStorage storage,
    Supervisor supervisor) {}
