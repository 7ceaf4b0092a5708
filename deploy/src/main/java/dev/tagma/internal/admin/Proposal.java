package dev.tagma.internal.admin;

import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.server.NextFiles;
import dev.tagma.internal.server.ReplicaCard;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.Services;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * What an admin asks for, and from that a whole configuration, in which each replica has keys and a
 * counter.
 */
public final class Proposal {
  private final Draft draft;
  private final Cluster old;
  private final Outfitter outfitter;
  private final Canvass.Poll<ToClient.Status> survey;
  private final boolean hasProtectedCounters;
  private final Map<ReplicaId, ReplicaCard> cards = new TreeMap<>();
  private final Set<ReplicaId> newKeys = new TreeSet<>();
  private final Set<ReplicaId> newCounters = new TreeSet<>();
  private final Set<ReplicaId> replaced = new TreeSet<>();
  private final Map<ReplicaId, UsigBackend> backends = new HashMap<>();
  private Optional<UsigForm> form = Optional.empty();
  private Optional<Path> jar = Optional.empty();
  private boolean setsTime;

  /** Makes one that asks for nothing yet, given what the replicas say of themselves. */
  public Proposal(Canvass.Poll<ToClient.Status> survey, Outfitter outfitter) {
    this.outfitter = outfitter;
    this.survey = survey;
    old = survey.cluster();
    draft = new Draft(old);
    hasProtectedCounters =
        survey.answers().stream().anyMatch(status -> status.usig().protects());
  }

  public Draft draft() {
    return draft;
  }

  public Outfitter outfitter() {
    return outfitter;
  }

  /** Returns the replicas whose present process has no part in the new epoch. */
  public Set<ReplicaId> replaced() {
    return replaced;
  }

  /** Seats a replica that has made its own keys. */
  public void seat(ReplicaCard card) {
    cards.put(known(card.id()), card);
    ConfigException.require(
        !card.keys().equals(old.keysOf(card.id())),
        card.id() + " has the keys of this card already; run 'tagma keygen' again");
    card.counter().ifPresent(pin -> {
      ConfigException.require(
          !outfitter.epochs().hasPinned(pin),
          card.id()
              + "'s card names a counter that is or was in use. Run 'tagma keygen' without --counter to keep it, or with a new one from 'tagma enrol'");
      newCounters.add(card.id());
    });
  }

  public void rotate(ReplicaId replica, boolean withCounter) {
    newKeys.add(known(replica));
    if (withCounter) {
      newCounters.add(replica);
    }
  }

  /**
   * Gives a replica a fresh start. With its old keys or counter it would be bound by promises that
   * it has lost.
   */
  public void replace(ReplicaId replica) {
    rotate(replica, true);
    replaced.add(replica);
  }

  /** Asks for a replica's counter to be of a kind. */
  public void use(ReplicaId replica, UsigBackend backend) {
    backends.put(replica, backend);
  }

  public void use(UsigForm chosen) {
    form = Optional.of(chosen);
  }

  /** Asks for the counters that the replicas on this machine name in their settings. */
  public void useWishes() {
    outfitter.present().stream()
        .filter(replica -> NextFiles.usig(replica).backend() != pinned(replica.id()))
        .forEach(replica -> use(replica.id(), NextFiles.usig(replica).backend()));
  }

  /** Asks for the agreed time to be set back to this machine's clock, if it is ahead. */
  public void setTime() {
    ConfigException.require(
        old.rules().letsAdminsSetTime(),
        "setting the time needs execution version 2; run 'tagma admin upgrade' first");
    long now = Clock.SYSTEM.wallMillis();
    long agreeing = survey.answers().stream()
        .filter(status -> Math.abs(status.clock().own() - now) <= Host.SKEW_MILLIS)
        .count();
    ConfigException.require(
        agreeing >= old.quorum(),
        "only %s of the replicas' clocks are within %s s of this machine's, and %s must be. Correct the clocks, and restart each replica whose clock has jumped"
            .formatted(agreeing, Host.SKEW_MILLIS / 1000, old.quorum()));
    setsTime = Admin.reached(survey, status -> status.clock().aheadMillis()) > Host.SKEW_MILLIS;
  }

  boolean setsTime() {
    return setsTime;
  }

  /** Changes the service. A class alone is sought in the present jar. */
  public void run(Optional<String> name, Optional<Path> newJar) {
    String chosen = name.orElse(old.service().name());
    jar = newJar;
    draft.run(
        newJar.isEmpty()
                && old.service().jar().isPresent()
                && !ServiceSpec.BUILT_IN.contains(chosen)
            ? new ServiceSpec(chosen, old.service().jar())
            : Services.check(chosen, newJar, ExecutionRules.LATEST));
  }

  /**
   * Makes what is missing, and returns whether anything would change.
   *
   * @param force whether counters that stop an intruder may give way to ones that do not
   */
  public boolean complete(boolean force) throws IOException {
    for (ReplicaId replica : draft.replicas()) {
      if (replica.index() >= old.size()) {
        newKeys.add(replica);
        newCounters.add(replica);
      }
      if (backend(replica) != pinned(replica)) {
        newCounters.add(replica);
      }
      giveSeat(replica);
    }
    UsigForm chosen = form();
    for (ReplicaId replica : draft.renewCounters(newCounters, chosen)) {
      draft.pin(replica, counter(replica, chosen, force));
    }
    for (ReplicaId replica : jar.isPresent() ? draft.replicas() : List.<ReplicaId>of()) {
      Optional<Path> folder = folder(replica);
      if (folder.isPresent()) {
        NextFiles.addJar(folder.get(), jar.orElseThrow());
      }
    }
    outfitter.sync();
    return setsTime
        || !Arrays.equals(draft.change().encode(), new Draft(old).change().encode());
  }

  private void giveSeat(ReplicaId replica) throws IOException {
    ReplicaCard card = cards.get(replica);
    if (card != null) {
      draft.seat(
          replica,
          card.address()
              .or(() -> draft.address(replica))
              .orElseThrow(() -> new ConfigException(
                  replica + " is new, so run 'tagma keygen' for it with --host and --port")),
          card.keys());
    } else if (newKeys.contains(replica)) {
      Optional<Address> address = draft.address(replica).or(() -> outfitter.nextAddress(replica));
      boolean mayLackFolder = replaced.contains(replica) || replica.index() >= old.size();
      Path folder = address
          .flatMap(known -> outfitter.place(replica, known))
          .filter(path -> mayLackFolder || ReplicaFolder.isAt(path))
          .orElseThrow(() -> elsewhere(replica, "keys", ""));
      if (mayLackFolder) {
        outfitter.furnish(folder, replica, address.orElseThrow(), backend(replica));
      }
      draft.seat(replica, address.orElseThrow(), outfitter.keys(folder, replica));
    }
  }

  private UsigPin counter(ReplicaId replica, UsigForm chosen, boolean force) throws IOException {
    UsigBackend backend = backend(replica);
    ReplicaCard card = cards.get(replica);
    if (card != null) {
      UsigPin pin = card.counter()
          .orElseThrow(() -> new ConfigException(
              replica + " needs a new counter; run 'tagma keygen' for it with --counter"));
      if (backend == UsigBackend.NONSECURE && !force) {
        ConfigException.require(
            !hasProtectedCounters,
            replica
                + " would get a nonsecure counter, with which "
                + (draft.protocol().needsUsig()
                    ? "one intruder can break the cluster"
                    : "an intruder can keep its seat through a recovery")
                + ". --force accepts that");
        ConfigException.require(
            !draft.protocol().needsUsig() || wanted(replica) == UsigBackend.NONSECURE,
            nonsecureRefusal(replica) + ". --force accepts that");
      }
      return pin;
    }
    Path folder = folder(replica)
        .filter(unused -> backend != UsigBackend.XEN)
        .orElseThrow(() -> elsewhere(replica, "a new counter", " --counter"));
    ConfigException.require(
        force || !hasProtectedCounters,
        "this cluster's counters stop an intruder, and one made here for " + replica
            + " would not. Use 'tagma enrol' and 'tagma keygen --counter' on its host, or --force");
    return outfitter.counter(folder, replica, backend, chosen);
  }

  /** The HMAC form is possible for as long as one machine can make every counter. */
  private UsigForm form() {
    List<UsigBackend> all = draft.replicas().stream().map(this::backend).toList();
    boolean canShare = cards.values().stream().allMatch(card -> card.counter().isEmpty())
        && all.stream().noneMatch(UsigBackend::isTpm)
        && (!all.contains(UsigBackend.NONSECURE) || Set.copyOf(all).size() == 1);
    UsigForm chosen =
        form.orElse(canShare ? preferredForm() : UsigForm.SIGNATURE).check(all);
    ConfigException.require(
        canShare || chosen == UsigForm.SIGNATURE,
        "a counter from 'tagma keygen' has the signature form");
    return chosen;
  }

  /** The form changes by itself only where every counter is renewed in any case. */
  private UsigForm preferredForm() {
    return draft.beginsStreams() || (!draft.protocol().needsUsig() && !newCounters.isEmpty())
        ? old.usigForm().keptFor(draft.protocol())
        : old.usigForm();
  }

  private UsigBackend backend(ReplicaId replica) {
    return Optional.ofNullable(cards.get(replica))
        .flatMap(ReplicaCard::counter)
        .map(UsigPin::backend)
        .orElseGet(() -> wanted(replica));
  }

  /**
   * A new replica gets the kind that replica 0 has. But one that begins to depend on its counter
   * gets a nonsecure one only if that is named.
   */
  private UsigBackend wanted(ReplicaId replica) {
    if (backends.containsKey(replica)) {
      return backends.get(replica);
    }
    boolean isNew = replica.index() >= old.size();
    UsigBackend kind = isNew ? backend(new ReplicaId(0)) : pinned(replica);
    return kind == UsigBackend.NONSECURE && (isNew || draft.beginsStreams())
        ? UsigBackend.usual(draft.protocol())
        : kind;
  }

  /** Says why a replica's own nonsecure counter is not taken for MinBFT or MinZyzzyva. */
  public static String nonsecureRefusal(ReplicaId replica) {
    return replica
        + " has a nonsecure counter, with which one intruder or one restored folder can undo acknowledged writes."
        + " Run 'tagma enrol --usig daemon' and 'tagma keygen --counter' on its host";
  }

  private UsigBackend pinned(ReplicaId replica) {
    return old.members()
        .get(replica.index() < old.size() ? replica.index() : 0)
        .usig()
        .backend();
  }

  private Optional<Path> folder(ReplicaId replica) {
    return draft
        .address(replica)
        .flatMap(address -> outfitter.place(replica, address))
        .filter(ReplicaFolder::isAt);
  }

  private ReplicaId known(ReplicaId replica) {
    ConfigException.require(
        draft.replicas().contains(replica),
        "there is no " + replica + "; the ids are 0 to " + (draft.replicas().size() - 1));
    return replica;
  }

  private static ConfigException elsewhere(ReplicaId replica, String need, String option) {
    return new ConfigException(
        "%s needs %s, which cannot be made from here. Run 'tagma keygen%s' on its host, and pass what that prints with --members"
            .formatted(replica, need, option));
  }
}
