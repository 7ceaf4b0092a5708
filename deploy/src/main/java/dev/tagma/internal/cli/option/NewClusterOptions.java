package dev.tagma.internal.cli.option;

import dev.tagma.Caller;
import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.admin.ReplicaProvisioner;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.service.ServiceFactory;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.server.setup.InitialMembers;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.EnrolledCounters;
import dev.tagma.internal.usig.tpm.EmulatedTpms;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The options that {@code tagma init} and {@code tagma restore} share, and the creation of a new
 * cluster's folder from them.
 */
public final class NewClusterOptions {
  @Mixin
  public ClusterConfigOptions config = new ClusterConfigOptions();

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
          "The public-key files that 'tagma keygen' printed for admins. With these, no client's keys are made here.")
  private List<Path> admins = new ArrayList<>();

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "The public-key files that 'tagma keygen' printed for read-write clients.")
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
  private ApprovalOptions approvals = new ApprovalOptions();

  @Mixin
  private DurabilityOption durability = new DurabilityOption();

  /**
   * The settings that a new cluster gets where no option says otherwise. A restore takes them from
   * the backup file.
   *
   * @param form the form of the trusted counters, which applies only if all are made on this
   *     machine
   */
  public record Defaults(
      int f,
      int witnesses,
      String service,
      List<ClusterConfig.Client> clients,
      UsigBackend backend,
      UsigForm form) {
    public static Defaults of(ProtocolKind protocol) {
      return new Defaults(
          1, 0, "kv", List.of(), UsigBackend.defaultFor(protocol), UsigForm.defaultFor(protocol));
    }
  }

  /** Returns whether any option says which trusted counters the cluster is to have. */
  public boolean choosesCounters() {
    return config.usig.given().isPresent()
        || enrolments != null
        || !config.members.read().isEmpty();
  }

  /**
   * Makes the cluster's folder, and prints what the user must do next.
   *
   * @param initialState the state to start from, or empty for an empty state
   */
  public void create(
      Path folder,
      ProtocolKind protocol,
      Defaults defaults,
      Optional<ClusterCreator.InitialState> initialState)
      throws IOException {
    List<ClusterConfig.Client> admitted = new ArrayList<>(defaults.clients());
    admins.forEach(
        file -> admitted.add(ClientPublicKeyFile.read(file).withRole(Caller.Role.ADMIN)));
    clients.forEach(
        file -> admitted.add(ClientPublicKeyFile.read(file).withRole(Caller.Role.READ_WRITE)));
    InitialMembers initialMembers = new InitialMembers(config.members.read(), admitted);
    List<ReplicaPublicKeyFile> keyFiles = initialMembers.replicas();
    ConfigException.require(
        keyFiles.isEmpty() || (hosts == null && enrolments == null),
        "--members names the hosts and counters; leave out --hosts and --enrolments");
    int f = config.f(defaults.f());
    ClusterPlan plan = new ClusterPlan(
        protocol,
        f,
        config.witnesses(protocol, f, defaults.witnesses()),
        config.service().orElse(defaults.service()),
        config.jar(),
        counters(keyFiles, protocol, f, defaults),
        durability.level,
        hosts(keyFiles).orElseGet(() -> ClusterPlan.loopback(protocol, f)),
        basePort,
        true);
    for (ReplicaPublicKeyFile keyFile : keyFiles) {
      ConfigException.require(
          !protocol.needsUsig()
              || keyFile.counter().orElseThrow().backend() != UsigBackend.NONSECURE
              || config.usig.given().isPresent(),
          ReconfigurationPlan.nonsecureRefusal(keyFile.id()) + ". --usig nonsecure accepts that");
    }
    // A restored cluster may have other admins, so it does not take over the old threshold.
    ExecutionRules rules = approvals.applyTo(initialState
        .map(ClusterCreator.InitialState::rules)
        .map(old -> old.hasProposals() ? old.withApprovals(ApprovalRules.DEFAULT) : old)
        .orElse(ExecutionRules.LATEST));
    ServiceFactory.check(plan.service(), plan.serviceJar(), rules);
    ClusterConfig cluster =
        ClusterCreator.create(folder, plan, initialMembers, initialState, rules);

    if (keyFiles.isEmpty()) {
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
          "Made a cluster of %s replicas. Send %s to each member, which runs 'tagma join' on it%s%s.%n",
          cluster.size(),
          folder.resolve(ClusterFile.NAME),
          config.jar().map(jar -> ". A replica adds --service-jar " + jar).orElse(""),
          initialState
              .map(unused -> ". Each executor needs " + folder.resolve(ClusterCreator.STATE)
                  + " too, as --state")
              .orElse(""));
    }
    if (cluster.admins().size() > 1) {
      System.out.println("A change or a backup needs the approval of "
          + ConfigDifference.threshold(cluster) + ".");
      ApprovalOptions.warnIfUnanimous(cluster);
    }
    if (plan.counters() instanceof EmulatedTpms) {
      System.err.println(
          "Its TPMs are emulators, which stop no intruder. 'tagma enrol' sets up a real one.");
    }
  }

  private Optional<List<String>> hosts(List<ReplicaPublicKeyFile> keyFiles) {
    return keyFiles.isEmpty()
        ? Optional.ofNullable(hosts)
            .map(typed -> typed.stream().map(Address::parseHost).toList())
        : Optional.of(keyFiles.stream()
            .map(keyFile -> keyFile.address().orElseThrow().host())
            .toList());
  }

  private CounterSource counters(
      List<ReplicaPublicKeyFile> keyFiles, ProtocolKind protocol, int f, Defaults defaults) {
    if (enrolments == null && keyFiles.isEmpty()) {
      UsigBackend backend = config.usig.orElse(defaults.backend());
      config.form().ifPresent(chosen -> chosen.check(List.of(backend)));
      // With --hosts the default is the signature form. If the counters of several hosts shared an
      // HMAC key, there would be no way to give them all a new key when one host is replaced.
      return ReplicaProvisioner.counterSource(
          backend, config.form().orElse(hosts == null ? defaults.form() : UsigForm.SIGNATURE));
    }

    ConfigException.require(
        !config.form().equals(Optional.of(UsigForm.HMAC)),
        "enrolled counters have the signature form");
    EnrolledCounters counters = enrolments == null
        ? new EnrolledCounters(
            keyFiles.stream().map(keyFile -> keyFile.counter().orElseThrow()).toList())
        : EnrolledCounters.read(enrolments, protocol.replicas(f));
    counters.pins().forEach(pin -> config.usig.checkMember(pin.backend(), "an enrolled counter"));
    return counters;
  }
}
