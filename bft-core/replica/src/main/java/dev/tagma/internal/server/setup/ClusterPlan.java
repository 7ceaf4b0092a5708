package dev.tagma.internal.server.setup;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.process.FreePorts;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.UsigKeys;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * The settings from which {@link ClusterCreator} creates a new cluster.
 *
 * @param counters creates the replicas' trusted counters
 * @param hosts the host of each replica; replica I listens on port {@code basePort + I}
 */
public record ClusterPlan(
    ProtocolKind protocol,
    int f,
    int witnesses,
    String service,
    Optional<Path> serviceJar,
    CounterSource counters,
    Durability durability,
    List<String> hosts,
    int basePort,
    boolean servesMetrics) {
  /** How many consecutive ports belong to a cluster, starting at its base port. */
  public static final int PORTS = 100;

  /**
   * The first port at which a local cluster looks for free ports. The ports searched lie below the
   * range that operating systems use for outgoing connections.
   */
  private static final int FREE_PORTS_FROM = 28_000;

  public ClusterPlan {
    protocol.checkReplicas(f, hosts.size());
    protocol.checkWitnesses(f, witnesses);
    if (basePort < 1 || basePort > 65_536 - PORTS) {
      throw new ConfigException("the base port must be from 1 to " + (65_536 - PORTS));
    }
  }

  /** Plans a cluster on this machine, on ports that are free now. */
  public static ClusterPlan local(
      ProtocolKind protocol, int f, String service, CounterSource counters, Durability durability) {
    return local(protocol, f, loopback(protocol, f), service, counters, durability);
  }

  /**
   * Plans a single server that tolerates no fault, as a baseline for benchmarks. A PBFT replica
   * with f=0 is a quorum by itself, so it commits without signing or sending anything.
   */
  public static ClusterPlan unreplicated(String service, Durability durability) {
    return local(
        ProtocolKind.PBFT,
        0,
        List.of(Address.LOOPBACK),
        service,
        new UsigKeys(UsigBackend.NONSECURE, UsigForm.defaultFor(ProtocolKind.PBFT)),
        durability);
  }

  private static ClusterPlan local(
      ProtocolKind protocol,
      int f,
      List<String> hosts,
      String service,
      CounterSource counters,
      Durability durability) {
    return new ClusterPlan(
        protocol,
        f,
        0,
        service,
        Optional.empty(),
        counters,
        durability,
        hosts,
        FreePorts.find(hosts.size(), FREE_PORTS_FROM),
        false);
  }

  /**
   * Returns the hosts of a cluster on this machine: the loopback address, once for each replica.
   */
  public static List<String> loopback(ProtocolKind protocol, int f) {
    return Collections.nCopies(protocol.replicas(checkFaults(f)), Address.LOOPBACK);
  }

  /**
   * Returns the metrics port of replica I, which is {@code basePort + 99 - I}. For example, replica
   * 0 gets 7499 with the base port 7400. Returns empty if that port could be a replica's own port,
   * or is above 65535.
   */
  public static OptionalInt metricsPort(int basePort, ReplicaId replica) {
    int offset = PORTS - 1 - replica.index();
    return offset < Limits.REPLICAS || basePort + offset > 65_535
        ? OptionalInt.empty()
        : OptionalInt.of(basePort + offset);
  }

  public ClusterPlan withServiceJar(Optional<Path> jar) {
    return new ClusterPlan(
        protocol, f, witnesses, service, jar, counters, durability, hosts, basePort, servesMetrics);
  }

  ServiceSpec serviceSpec() {
    return new ServiceSpec(service, serviceJar.map(ServiceSpec::hashOf));
  }

  public static int checkFaults(int f) {
    if (f < 1 || f > Limits.FAULTS) {
      throw new ConfigException("f must be from 1 to " + Limits.FAULTS + ", not " + f);
    }
    return f;
  }
}
