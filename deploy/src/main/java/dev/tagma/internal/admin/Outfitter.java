package dev.tagma.internal.admin;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.ClientCard;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.Keygen;
import dev.tagma.internal.server.NextFiles;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaSettings;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.usig.tpm.EmulatedTpms;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Makes what a change needs for the replicas on this machine: folders, keys, counters and jars. It
 * adds only to their {@code next/}, so they go on as before until an epoch names what is there.
 */
public final class Outfitter {
  private final Optional<ClusterFolder> home;
  private final Epochs epochs;
  private final Map<ReplicaId, Path> attempts = new HashMap<>();
  private final Map<UsigBackend, CounterSource> sources = new EnumMap<>(UsigBackend.class);
  private final List<Path> counters = new ArrayList<>();
  private final Deque<Path> made = new ArrayDeque<>();

  public Outfitter(Optional<ClusterFolder> home, Epochs epochs) {
    this.home = home;
    this.epochs = epochs;
  }

  Epochs epochs() {
    return epochs;
  }

  /** Returns the folders of the new counters that are processes. */
  public List<Path> counters() {
    return List.copyOf(counters);
  }

  /** Makes a new client's folder, which lacks the public files until it has been admitted. */
  public ClientCard client(Path folder, ClientId id) throws IOException {
    ConfigException.require(
        !Files.exists(folder), folder + " already exists; choose another folder with --out");
    made.push(folder);
    return Keygen.client(folder, id);
  }

  /** Deletes all that it has made. The change must be known to have failed. */
  public void undo() throws IOException {
    while (!made.isEmpty()) {
      Folders.delete(made.pop());
    }
  }

  /** Returns where the folder of a replica with an address is, if that is on this machine. */
  Optional<Path> place(ReplicaId id, Address address) {
    return home.filter(unused -> ClusterFolder.isLocal(address.host()))
        .map(folder -> ReplicaFolder.in(folder.path(), id));
  }

  /**
   * Returns the address for a new replica, if all the others have that of one machine's cluster.
   */
  Optional<Address> nextAddress(ReplicaId id) {
    Address first = epochs.current().members().get(0).address();
    return Optional.of(new Address(first.host(), first.port() + id.index()))
        .filter(address -> address.port() <= 65_535
            && epochs.current().members().stream()
                .allMatch(member -> member.address().host().equals(first.host())));
  }

  /** Returns the replicas whose folders are on this machine, and can be read. */
  List<ReplicaFolder> present() {
    return home.map(ClusterFolder::sound).orElse(List.of()).stream()
        .filter(replica -> replica.id().index() < epochs.current().size()
            && place(replica.id(), epochs.current().member(replica.id()).address())
                .isPresent())
        .toList();
  }

  /**
   * Gives a replica a folder like those of the others, unless it has a sound one. A damaged one is
   * set aside.
   */
  void furnish(Path folder, ReplicaId id, Address address, UsigBackend backend) throws IOException {
    Optional<ReplicaFolder> model = present().stream().findFirst();
    Optional<String> damage =
        Optional.of(folder).filter(Files::exists).flatMap(ClusterFolder::damage);
    if (damage.isPresent()) {
      ConfigException.require(!DataLock.isHeld(ReplicaFolder.data(folder)), damage.get());
      Folders.move(
          folder,
          Files.createTempDirectory(
              folder.resolveSibling("").toAbsolutePath(), "damaged-" + folder.getFileName() + "-"));
    }
    if (!Files.exists(folder)) {
      made.push(Files.createDirectory(folder));
      ReplicaSettings.write(
          folder,
          id,
          model.map(each -> each.settings().durability()).orElse(Durability.SYNC),
          model.flatMap(each -> each.settings().metrics()).isPresent()
              ? ClusterPlan.metricsPort(address.port() - id.index(), id)
              : OptionalInt.empty(),
          UsigSettings.usual(backend, id));
      EpochFolder.write(folder, home.orElseThrow().latest());
    }
    ServiceSpec service = epochs.current().service();
    if (service.jar().isPresent() && model.isPresent()) {
      NextFiles.addJar(folder, NextFiles.jar(model.get(), service));
    }
  }

  PublicKeys keys(Path folder, ReplicaId id) throws IOException {
    return new KeyFolder(attempt(folder, id)).generate(id.toString());
  }

  /** Makes a counter. Those of the HMAC form share their key. */
  UsigPin counter(Path folder, ReplicaId id, UsigBackend backend, UsigForm form)
      throws IOException {
    Path counter = CounterFolder.unused(home.orElseThrow().path(), id);
    Path attempt = attempt(folder, id);
    UsigPin pin = sources
        .computeIfAbsent(backend, unused -> source(backend, form))
        .make(id, new KeyFolder(attempt), counter);
    if (Files.exists(counter)) {
      made.push(counter);
      counters.add(counter);
    }
    NextFiles.addCounter(
        attempt, pin, UsigSettings.of(backend, Path.of("..").resolve(counter.getFileName())));
    return pin;
  }

  /** Returns what makes counters on this machine. Its TPMs are emulators. */
  public static CounterSource source(UsigBackend backend, UsigForm form) {
    return backend.isTpm() ? new EmulatedTpms(backend) : new UsigKeys(backend, form);
  }

  /** Makes all survive a power cut, as it must before an epoch can depend on it. */
  void sync() throws IOException {
    for (ReplicaId id : attempts.keySet()) {
      Keygen.sync(ReplicaFolder.in(home.orElseThrow().path(), id));
    }
  }

  private Path attempt(Path folder, ReplicaId id) throws IOException {
    Path attempt = attempts.get(id);
    if (attempt == null) {
      attempt = NextFolder.of(folder).newAttempt();
      attempts.put(id, attempt);
      made.push(attempt);
    }
    return attempt;
  }
}
