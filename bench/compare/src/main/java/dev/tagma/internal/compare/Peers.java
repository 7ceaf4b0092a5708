package dev.tagma.internal.compare;

import dev.tagma.internal.compare.contender.BftSmart;
import dev.tagma.internal.compare.contender.EarlierTagma;
import dev.tagma.internal.compare.contender.Programs;
import dev.tagma.internal.compare.report.Row;
import dev.tagma.internal.error.ConfigException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** The other systems that this machine has. A row runs without those that are missing. */
record Peers(
    boolean hasEtcd,
    boolean hasRedis,
    Optional<BftSmart> bftSmart,
    Optional<EarlierTagma> earlier) {
  /** Returns how to get each system that these rows lack. It throws if they cannot run at all. */
  List<String> missingFor(List<Row> rows) {
    ConfigException.require(
        Collections.disjoint(rows, List.of(Row.WRITES, Row.READS, Row.SESSIONS, Row.LARGE))
            || Programs.isOnPath("redis-benchmark"),
        "the rows writes, reads, sessions and large need redis-benchmark; install the Debian package redis-tools");
    List<String> missing = new ArrayList<>();
    if (!hasEtcd && !Collections.disjoint(rows, List.of(Row.WRITES, Row.CALLERS, Row.ONE_CALLER))) {
      missing.add(
          "there is no 'etcd' on the PATH; install the Debian package etcd-server, or conda-forge's etcd");
    }
    if (!hasRedis && !Collections.disjoint(rows, List.of(Row.WRITES, Row.READS))) {
      missing.add(
          "there is no 'redis-server' on the PATH; install the Debian package redis-server");
    }
    if (bftSmart.isEmpty()
        && !Collections.disjoint(
            rows, List.of(Row.WRITES, Row.CALLERS, Row.ONE_CALLER, Row.EMPTY, Row.EMPTY_CALLERS))) {
      missing.add(
          "BFT-SMaRt is missing; clone github.com/bft-smart/library, run './gradlew installDist' in it, and name it with --bft-smart");
    }
    if (earlier.isEmpty() && rows.contains(Row.EMPTY)) {
      missing.add(
          "the earlier release is missing; build it, and name its deploy/target/tagma with --earlier");
    }
    return missing;
  }
}
