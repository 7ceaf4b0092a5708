package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.internal.admin.Outfitter;
import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.server.ClientCard;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.Founders;
import dev.tagma.internal.server.ReplicaCard;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.Services;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.EnrolledCounters;
import dev.tagma.internal.usig.tpm.EmulatedTpms;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options of the commands that make a cluster's folder, and the making of it. */
final class FoundingOptions {
  @Mixin
  ShapeOptions shape = new ShapeOptions();

  @Option(
      names = {"--enrolments", "--enrollments"},
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma enrol' printed on each replica's host, in place of new counters.")
  private @Nullable List<Path> enrolments;

  @Option(
      names = "--admins",
      split = ",",
      paramLabel = "FILE",
      description =
          "What 'tagma keygen' printed for admins. With these, no client's keys are made here.")
  private List<Path> admins = new ArrayList<>();

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "The same for clients that read and write.")
  private List<Path> clients = new ArrayList<>();

  @Option(
      names = "--base-port",
      paramLabel = "N",
      description = "The cluster uses ports N to N+99 (default: 7400).")
  private int basePort = 7400;

  @Option(
      names = "--hosts",
      split = ",",
      paramLabel = "HOST",
      description = "One host for each replica (default: loopback).")
  private @Nullable List<String> hosts;

  @Mixin
  private DurabilityOption durability = new DurabilityOption();

  /**
   * What a cluster gets where no option says otherwise.
   *
   * @param form of the counters, if they are all made on this machine
   */
  record Defaults(
      int f,
      int witnesses,
      String service,
      List<Cluster.Client> clients,
      UsigBackend backend,
      UsigForm form) {
    static Defaults of(ProtocolKind protocol) {
      return new Defaults(
          1, 0, "kv", List.of(), UsigBackend.usual(protocol), UsigForm.usual(protocol));
    }
  }

  boolean choosesCounters() {
    return shape.usig.given().isPresent()
        || enrolments != null
        || !shape.members.read().isEmpty();
  }

  /** Makes the cluster, and says what to do next. */
  void create(
      Path folder, ProtocolKind protocol, Defaults defaults, Optional<ClusterCreator.Origin> origin)
      throws IOException {
    List<Cluster.Client> admitted = new ArrayList<>(defaults.clients());
    admins.forEach(file -> admitted.add(ClientCard.read(file).as(Caller.Role.ADMIN)));
    clients.forEach(file -> admitted.add(ClientCard.read(file).as(Caller.Role.READ_WRITE)));
    Founders founders = new Founders(shape.members.read(), admitted);
    List<ReplicaCard> cards = founders.replicas();
    ConfigException.require(
        cards.isEmpty() || (hosts == null && enrolments == null),
        "--members names the hosts and counters; leave out --hosts and --enrolments");
    int f = shape.f(defaults.f());
    ClusterPlan plan = new ClusterPlan(
        protocol,
        f,
        shape.witnesses(protocol, f, defaults.witnesses()),
        shape.service().orElse(defaults.service()),
        shape.jar(),
        counters(cards, protocol, f, defaults),
        durability.level,
        hosts(cards).orElseGet(() -> ClusterPlan.loopback(protocol, f)),
        basePort,
        true);
    for (ReplicaCard card : cards) {
      ConfigException.require(
          !protocol.needsUsig()
              || card.counter().orElseThrow().backend() != UsigBackend.NONSECURE
              || shape.usig.given().isPresent(),
          Proposal.nonsecureRefusal(card.id()) + ". --usig nonsecure accepts that");
    }
    Services.check(plan.service(), plan.serviceJar(), ClusterCreator.rules(origin));
    Cluster cluster = ClusterCreator.create(folder, plan, founders, origin);

    if (cards.isEmpty()) {
      boolean isAllHere = enrolments == null && hosts == null;
      System.out.printf(
          "Made a cluster of %s replicas in %s. %s%n",
          cluster.size(),
          folder,
          isAllHere
              ? "Start it with: tagma up " + folder
              : "Take each replica's folder to its host, with its usig-I if it has one, and start its counter and 'tagma replica' there.");
    } else {
      System.out.printf(
          "Made a cluster of %s replicas. Copy %s into each member's folder%s%s.%n",
          cluster.size(),
          folder.resolve(ClusterFile.NAME),
          shape
              .jar()
              .map(jar -> ", " + jar + " to each replica's " + ReplicaFolder.SERVICE_JAR)
              .orElse(""),
          origin
              .map(unused ->
                  ", and " + folder.resolve(ClusterCreator.STATE) + " to each replica's data/state")
              .orElse(""));
    }
    if (plan.counters() instanceof EmulatedTpms) {
      System.err.println(
          "Its TPMs are emulators, which stop no intruder. 'tagma enrol' sets up a real one.");
    }
  }

  private Optional<List<String>> hosts(List<ReplicaCard> cards) {
    return cards.isEmpty()
        ? Optional.ofNullable(hosts)
            .map(typed -> typed.stream().map(Address::parseHost).toList())
        : Optional.of(
            cards.stream().map(card -> card.address().orElseThrow().host()).toList());
  }

  private CounterSource counters(
      List<ReplicaCard> cards, ProtocolKind protocol, int f, Defaults defaults) {
    if (enrolments == null && cards.isEmpty()) {
      UsigBackend backend = shape.usig.or(defaults.backend());
      shape.form().ifPresent(chosen -> chosen.check(List.of(backend)));
      // A key that several hosts share could not be renewed when one of them is replaced.
      return Outfitter.source(
          backend, shape.form().orElse(hosts == null ? defaults.form() : UsigForm.SIGNATURE));
    }

    ConfigException.require(
        !shape.form().equals(Optional.of(UsigForm.HMAC)),
        "enrolled counters have the signature form");
    EnrolledCounters counters = enrolments == null
        ? new EnrolledCounters(
            cards.stream().map(card -> card.counter().orElseThrow()).toList())
        : EnrolledCounters.read(enrolments, protocol.replicas(f));
    counters.pins().forEach(pin -> shape.usig.checkMember(pin.backend(), "an enrolled counter"));
    return counters;
  }
}
