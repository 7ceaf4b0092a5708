package dev.tagma.internal.admin;

import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.service.ServiceFactory;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * A configuration change that an admin is preparing. It collects the admin's requests, and
 * {@link #complete} turns them into a full configuration, in which every replica has keys and a
 * trusted counter.
 */
public final class ReconfigurationPlan {
  private final ConfigBuilder configBuilder;
  private final ClusterConfig old;
  private final ReplicaProvisioner provisioner;
  private final ReplicaPoller.PollResult<ToClient.Status> statuses;
  /** Whether any replica reports that its counter is out of an intruder's reach. */
  private final boolean hasProtectedCounters;

  private final Map<ReplicaId, ReplicaPublicKeyFile> keyFiles = new TreeMap<>();
  /**
   * The replicas that need new keys. Those are generated on this machine, unless a public-key file
   * supplies them.
   */
  private final Set<ReplicaId> needNewKeys = new TreeSet<>();

  private final Set<ReplicaId> needNewCounters = new TreeSet<>();
  /** The replicas whose current processes take no part in the new epoch. */
  private final Set<ReplicaId> replaced = new TreeSet<>();

  private final Map<ReplicaId, UsigBackend> requestedBackends = new HashMap<>();
  private Optional<UsigForm> requestedForm = Optional.empty();
  private Optional<Path> jar = Optional.empty();
  private boolean setsTime;

  /**
   * Creates a plan that changes nothing yet.
   *
   * @param statuses the statuses that the replicas currently report
   */
  public ReconfigurationPlan(
      ReplicaPoller.PollResult<ToClient.Status> statuses, ReplicaProvisioner provisioner) {
    this.provisioner = provisioner;
    this.statuses = statuses;
    old = statuses.cluster();
    configBuilder = new ConfigBuilder(old);
    hasProtectedCounters =
        statuses.answers().stream().anyMatch(status -> status.usig().protects());
  }

  public ConfigBuilder configBuilder() {
    return configBuilder;
  }

  public ReplicaProvisioner provisioner() {
    return provisioner;
  }

  /**
   * Gives a replica id to a replica that has generated its own keys, as its public-key file
   * describes them.
   */
  public void useKeyFile(ReplicaPublicKeyFile keyFile) {
    keyFiles.put(requireInNewConfig(keyFile.id()), keyFile);
    ConfigException.require(
        keyFile.keys().filter(keys -> keys.equals(old.keysOf(keyFile.id()))).isEmpty(),
        keyFile.id() + " has the keys of this public-key file already; run 'tagma keygen' again");
    keyFile.counter().ifPresent(pin -> {
      ConfigException.require(
          !provisioner.epochs().hasPinnedCounter(pin),
          keyFile.id()
              + "'s public-key file names a counter that is or was in use. Run 'tagma keygen' without --counter to keep it, or with a new one from 'tagma enrol'");
      needNewCounters.add(keyFile.id());
    });
  }

  /** Requests new keys for a replica, and optionally a new trusted counter. */
  public void rotate(ReplicaId replica, boolean withCounter) {
    needNewKeys.add(requireInNewConfig(replica));
    if (withCounter) {
      needNewCounters.add(replica);
    }
  }

  /**
   * Requests that a replica be replaced, with new keys and a new trusted counter. With its old keys
   * or counter, it would be bound by votes that it may have lost with its log.
   */
  public void replace(ReplicaId replica) {
    rotate(replica, true);
    replaced.add(replica);
  }

  /** Requests a back end for a replica's trusted counter. */
  public void requestCounter(ReplicaId replica, UsigBackend backend) {
    requestedBackends.put(replica, backend);
  }

  /** Requests a form for all trusted counters. */
  public void requestCounter(UsigForm chosen) {
    requestedForm = Optional.of(chosen);
  }

  /**
   * Requests, for each replica on this machine, the counter back end that its settings name, if
   * that differs from the pinned back end.
   */
  public void requestBackendsFromSettings() {
    provisioner.localReplicas().stream()
        .filter(
            replica -> StagedFiles.usigSettings(replica).backend() != pinnedBackend(replica.id()))
        .forEach(replica ->
            requestCounter(replica.id(), StagedFiles.usigSettings(replica).backend()));
  }

  /**
   * Requests that the agreed time be set back to this machine's clock, if it is more than 10 s
   * ahead. Throws unless the clocks of a quorum of replicas are within 10 s of this machine's.
   */
  public void setTime() {
    old.rules().requireVersion2("changes of the time");
    long now = Clock.SYSTEM.wallMillis();
    long agreeing = statuses.answers().stream()
        .filter(status -> Math.abs(status.clock().own() - now) <= Host.SKEW_MILLIS)
        .count();
    ConfigException.require(
        agreeing >= old.quorum(),
        "only %s of the replicas' clocks are within %s s of this machine's, and %s must be. Correct the clocks, and restart each replica whose clock has jumped"
            .formatted(agreeing, Host.SKEW_MILLIS / 1000, old.quorum()));
    setsTime =
        AdminClient.reachedByCorrectReplica(statuses, status -> status.clock().aheadMillis())
            > Host.SKEW_MILLIS;
  }

  /**
   * Requests a different service. If a class is named without a new jar, it is looked for in the
   * current jar, if there is one.
   */
  public void setService(Optional<String> name, Optional<Path> newJar) {
    String chosen = name.orElse(old.service().name());
    jar = newJar;
    configBuilder.setService(
        newJar.isEmpty()
                && old.service().jar().isPresent()
                && !ServiceSpec.BUILT_IN.contains(chosen)
            ? new ServiceSpec(chosen, old.service().jar())
            : ServiceFactory.check(chosen, newJar, ExecutionRules.LATEST));
  }

  /**
   * Creates the keys and counters that the new configuration still lacks, stages any new jar, and
   * returns whether the plan changes anything.
   *
   * @param force whether counters that are safe from an intruder may be replaced by counters that
   *     are not
   */
  public boolean complete(boolean force) throws IOException {
    for (ReplicaId replica : configBuilder.replicas()) {
      if (replica.index() >= old.size()) {
        needNewKeys.add(replica);
        needNewCounters.add(replica);
      }
      if (backend(replica) != pinnedBackend(replica)) {
        needNewCounters.add(replica);
      }
      assignAddressAndKeys(replica);
    }
    UsigForm chosen = chooseForm();
    for (ReplicaId replica : configBuilder.planNewCounters(needNewCounters, chosen)) {
      configBuilder.setUsigPin(replica, newCounter(replica, chosen, force));
    }
    for (ReplicaId replica : jar.isPresent() ? configBuilder.replicas() : List.<ReplicaId>of()) {
      Optional<Path> folder = existingLocalFolder(replica);
      if (folder.isPresent()) {
        StagedFiles.addJar(folder.get(), jar.orElseThrow());
      }
    }
    provisioner.sync();
    return setsTime
        || !Arrays.equals(
            configBuilder.buildChange().encode(),
            new ConfigBuilder(old).buildChange().encode());
  }

  /** Returns the completed plan as an action, to propose or to carry out. */
  public ProposedAction.Change toAction(boolean force) {
    return ProposedAction.Change.of(
        old,
        configBuilder.buildChange(),
        replaced,
        force,
        setsTime ? OptionalLong.of(Clock.SYSTEM.wallMillis()) : OptionalLong.empty());
  }

  /**
   * Sets a replica's address and keys in the new configuration, from its public-key file, or with
   * keys that are generated here if it needs new ones.
   */
  private void assignAddressAndKeys(ReplicaId replica) throws IOException {
    ReplicaPublicKeyFile keyFile = keyFiles.get(replica);
    if (keyFile != null && keyFile.keys().isPresent()) {
      configBuilder.setMember(
          replica,
          keyFile
              .address()
              .or(() -> configBuilder.address(replica))
              .orElseThrow(() -> new ConfigException(
                  replica + " is new, so run 'tagma keygen' for it with --host and --port")),
          keyFile.keys().get());
    } else if (needNewKeys.contains(replica)) {
      Optional<Address> address =
          configBuilder.address(replica).or(() -> provisioner.nextAddress(replica));
      boolean mayLackFolder = replaced.contains(replica) || replica.index() >= old.size();
      Path folder = address
          .flatMap(known -> provisioner.localFolder(replica, known))
          .filter(path -> mayLackFolder || ReplicaFolder.isAt(path))
          .orElseThrow(
              () -> cannotProvisionHere(replica, "keys", mayLackFolder ? "prepare" : "keygen"));
      if (mayLackFolder) {
        provisioner.ensureFolder(folder, replica, address.orElseThrow(), backend(replica));
      }
      configBuilder.setMember(
          replica, address.orElseThrow(), provisioner.generateKeys(folder, replica));
    }
  }

  /**
   * Returns a replica's new counter, which comes from its public-key file or else is created here.
   * Without {@code force}, it refuses a counter that would weaken the cluster.
   */
  private UsigPin newCounter(ReplicaId replica, UsigForm chosen, boolean force) throws IOException {
    UsigBackend backend = backend(replica);
    ReplicaPublicKeyFile keyFile = keyFiles.get(replica);
    if (keyFile != null) {
      UsigPin pin = keyFile
          .counter()
          .orElseThrow(() -> new ConfigException(
              replica + " needs a new counter; run 'tagma keygen' for it with --counter"));
      if (backend == UsigBackend.NONSECURE && !force) {
        ConfigException.require(
            !hasProtectedCounters,
            replica
                + " would get a nonsecure counter, with which "
                + (configBuilder.protocol().needsUsig()
                    ? "one intruder can break the cluster"
                    : "an intruder can keep its replica id through a recovery")
                + ". --force accepts that");
        ConfigException.require(
            !configBuilder.protocol().needsUsig()
                || requestedOrDefaultBackend(replica) == UsigBackend.NONSECURE,
            nonsecureRefusal(replica) + ". --force accepts that");
      }
      return pin;
    }
    Path folder = existingLocalFolder(replica)
        .filter(unused -> backend != UsigBackend.XEN)
        .orElseThrow(() -> cannotProvisionHere(
            replica,
            "a new counter",
            backend == UsigBackend.XEN ? "keygen --counter" : "switch-counter --renew"));
    ConfigException.require(
        force || !hasProtectedCounters,
        "this cluster's counters stop an intruder, and one made here for " + replica
            + " would not. Use 'tagma switch-counter' on its host, or 'tagma prepare' for a new replica, or --force");
    return provisioner.createCounter(folder, replica, backend, chosen);
  }

  /**
   * Chooses the form of the counters. The HMAC form has one shared key, so it is possible only if
   * this machine can create every counter, none is a TPM, and nonsecure counters are not mixed with
   * others.
   */
  private UsigForm chooseForm() {
    List<UsigBackend> all = configBuilder.replicas().stream().map(this::backend).toList();
    boolean canShare =
        keyFiles.values().stream().allMatch(keyFile -> keyFile.counter().isEmpty())
            && all.stream().noneMatch(UsigBackend::isTpm)
            && (!all.contains(UsigBackend.NONSECURE) || Set.copyOf(all).size() == 1);
    UsigForm chosen =
        requestedForm.orElse(canShare ? preferredForm() : UsigForm.SIGNATURE).check(all);
    ConfigException.require(
        canShare || chosen == UsigForm.SIGNATURE,
        "a counter from 'tagma keygen' has the signature form");
    return chosen;
  }

  /**
   * Returns the form to use if the admin has requested none and both forms are possible. It is the
   * current form, except that counters which share a key switch to the protocol's usual form if all
   * of them must be replaced anyway.
   */
  private UsigForm preferredForm() {
    return configBuilder.beginsStreams()
            || (!configBuilder.protocol().needsUsig() && !needNewCounters.isEmpty())
        ? old.usigForm().defaultForReplacement(configBuilder.protocol())
        : old.usigForm();
  }

  /**
   * Returns the back end that a replica's counter will have: the back end in its public-key file,
   * or else the result of {@link #requestedOrDefaultBackend}.
   */
  private UsigBackend backend(ReplicaId replica) {
    return Optional.ofNullable(keyFiles.get(replica))
        .flatMap(ReplicaPublicKeyFile::counter)
        .map(UsigPin::backend)
        .orElseGet(() -> requestedOrDefaultBackend(replica));
  }

  /**
   * Returns the back end that the admin has requested for a replica, or else a default. By default
   * an existing replica keeps its back end, and a new replica gets replica 0's. If that default is
   * nonsecure, and the replica is new or the protocol begins to need counters, the protocol's usual
   * back end is used instead.
   */
  private UsigBackend requestedOrDefaultBackend(ReplicaId replica) {
    if (requestedBackends.containsKey(replica)) {
      return requestedBackends.get(replica);
    }
    boolean isNew = replica.index() >= old.size();
    UsigBackend kind = isNew ? backend(new ReplicaId(0)) : pinnedBackend(replica);
    return kind == UsigBackend.NONSECURE && (isNew || configBuilder.beginsStreams())
        ? UsigBackend.defaultFor(configBuilder.protocol())
        : kind;
  }

  /**
   * Returns the message that refuses a nonsecure counter in a replica's public-key file under
   * MinBFT or MinZyzzyva.
   */
  public static String nonsecureRefusal(ReplicaId replica) {
    return replica
        + " has a nonsecure counter, with which one intruder or one restored folder can undo acknowledged writes."
        + " Run 'tagma enrol --usig daemon' and 'tagma keygen --counter' on its host";
  }

  /**
   * Returns the back end that the current epoch pins for a replica, or for replica 0 if the replica
   * is new.
   */
  private UsigBackend pinnedBackend(ReplicaId replica) {
    return old.members()
        .get(replica.index() < old.size() ? replica.index() : 0)
        .usig()
        .backend();
  }

  private Optional<Path> existingLocalFolder(ReplicaId replica) {
    return configBuilder
        .address(replica)
        .flatMap(address -> provisioner.localFolder(replica, address))
        .filter(ReplicaFolder::isAt);
  }

  private ReplicaId requireInNewConfig(ReplicaId replica) {
    ConfigException.require(
        configBuilder.replicas().contains(replica),
        "there is no " + replica + "; the ids are 0 to "
            + (configBuilder.replicas().size() - 1));
    return replica;
  }

  private static ConfigException cannotProvisionHere(
      ReplicaId replica, String need, String command) {
    return new ConfigException(
        "%s needs %s, which cannot be made from here. Run 'tagma %s' on its host, and pass what that prints with --members"
            .formatted(replica, need, command));
  }
}
