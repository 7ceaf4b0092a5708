package dev.tagma.internal.cli.host;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.option.EnrolmentRequest;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.ReplicaSettings;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.setup.CounterStaging;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.UsigSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.jar.JarFile;
import java.util.zip.ZipException;
import org.jspecify.annotations.Nullable;

/** The steps that make a replica's folder, and stage files in it. */
final class ReplicaSteps {
  /** How far a new replica's metrics port is above its own port, by default. */
  static final int METRICS_OFFSET = 99;

  private ReplicaSteps() {}

  /**
   * Makes a new replica's folder and settings, unless an earlier run has. It reserves a counter
   * there, and returns that counter's number.
   *
   * @param metricsPort the metrics port that the operator has asked for, if any
   * @param kind the counter's {@link EnrolmentRequest#kind}. The replica's user gets no TPM
   *     password
   */
  record Create(
      Path folder,
      ReplicaId id,
      int port,
      @Nullable Integer metricsPort,
      UsigBackend backend,
      String kind,
      int freeNumber)
      implements Step<Integer> {
    @Override
    public Integer run() throws IOException {
      boolean exists = ReplicaFolder.isAt(folder);
      require(
          !new KeyFolder(folder).exists()
              && !Files.exists(folder.resolve(ClientFolder.FILE))
              && !Files.isRegularFile(folder),
          folder
              + (exists
                  ? " holds a replica that has run. 'tagma switch-counter' gives it a new counter, and 'tagma keygen' new keys. To replace it, move the folder away first"
                  : " holds something else; choose another folder"));
      if (exists) {
        require(ReplicaFolder.readId(folder).equals(id), folder + " is not the folder of " + id);
        require(
            metricsPort == null
                || ReplicaFolder.readSettings(folder)
                    .metrics()
                    .map(Address::port)
                    .equals(Optional.of(metricsPort)),
            folder.resolve(ReplicaFolder.FILE) + " exists already; set metrics-port there");
      }
      Files.createDirectories(folder, KeyFolder.OWNER_ONLY);
      int number = new CounterStaging(folder).reserve(kind, freeNumber);
      if (!exists) {
        int metrics = Objects.requireNonNullElse(metricsPort, port + METRICS_OFFSET);
        ReplicaSettings.write(
            folder,
            id,
            Durability.SYNC,
            metrics <= 65_535 ? OptionalInt.of(metrics) : OptionalInt.empty(),
            HostLayout.of(folder).settings(backend, number));
      }
      return number;
    }

    @Override
    public Class<Integer> resultType() {
      return Integer.class;
    }
  }

  /**
   * What a member's folder says of its trusted counter.
   *
   * @param requested the back end that {@code replica.yaml} asks for
   * @param pinned the back end of the counter that the current epoch pins
   * @param key the key of that counter
   * @param socket the socket of that counter, unless it is nonsecure
   * @param hasOtherUser whether that counter runs as another user than the replica
   * @param staged the numbers of the counters that wait for an epoch to pin them
   */
  record CounterInUse(
      ReplicaId id,
      UsigBackend requested,
      UsigBackend pinned,
      Bytes key,
      UsigForm form,
      Path socket,
      boolean hasOtherUser,
      List<Integer> staged) {}

  /** Reads which counter a member has, and which its operator wants. */
  record Inspect(Path folder) implements Step<CounterInUse> {
    @Override
    public CounterInUse run() throws IOException {
      require(
          !ReplicaFolder.isAt(folder) || new KeyFolder(folder).exists(),
          "the replica in " + folder
              + " has never run; until it has, 'tagma prepare' chooses its counter");
      ReplicaFolder replica = ReplicaFolder.read(folder);
      require(
          replica.isMember(),
          replica.id() + " in " + folder + " is not a member in epoch "
              + replica.epochs().number());
      UsigSettings settings = StagedFiles.usigSettings(replica);
      Path socket = folder.resolve(settings.socket()).normalize();
      boolean isOwn = replica.backend() == UsigBackend.NONSECURE
          || CounterFolder.holdsCounter(socket.resolveSibling(""))
          || CounterFolder.holdsCounter(folder.resolve(settings.token()).resolveSibling(""))
          || (replica.backend() != UsigBackend.XEN
              && Files.exists(socket)
              && Files.getOwner(socket).equals(Files.getOwner(folder)));
      return new CounterInUse(
          replica.id(),
          settings.backend(),
          replica.backend(),
          replica.cluster().member(replica.id()).usig().key(),
          replica.cluster().usigForm(),
          socket,
          !isOwn,
          new CounterStaging(folder).reservedNumbers());
    }

    @Override
    public Class<CounterInUse> resultType() {
      return CounterInUse.class;
    }
  }

  /** Reserves a new counter in a member's folder, and returns its number. */
  record Reserve(Path folder, String kind, int freeNumber) implements Step<Integer> {
    @Override
    public Integer run() throws IOException {
      return new CounterStaging(folder).reserve(kind, freeNumber);
    }

    @Override
    public Class<Integer> resultType() {
      return Integer.class;
    }
  }

  /** The public part of what {@link Stage} has staged. */
  record Staged(@Nullable PublicKeys keys, UsigPin pin) {}

  /**
   * Stages the reserved counter.
   *
   * @param counter the counter, or null for a nonsecure one, which is made in this step
   * @param address the address of a new replica, which also gets keys, or null for a member
   */
  record Stage(
      Path folder,
      int number,
      CounterSteps.@Nullable Enrolled counter,
      @Nullable Address address) implements Step<Staged> {
    @Override
    public Staged run() throws IOException {
      CounterStaging staging = new CounterStaging(folder);
      ReplicaId id = ReplicaFolder.readId(folder);
      PublicKeys keys = address == null ? null : staging.stageKeys(number, id, address);
      if (counter == null) {
        return new Staged(keys, staging.stageNonsecure(number, id));
      }
      UsigPin pin = counter.enrolment().pin();
      staging.stage(
          number, pin, HostLayout.of(folder).settings(pin.backend(), number), counter.token());
      return new Staged(keys, pin);
    }

    @Override
    public Class<Staged> resultType() {
      return Staged.class;
    }
  }

  /** Stages a service's jar, and returns the replica's id. */
  record StageJar(Path folder, Path jar) implements Step<ReplicaId> {
    @Override
    public ReplicaId run() throws IOException {
      ReplicaId id = ReplicaFolder.readId(folder);
      try (JarFile opened = new JarFile(jar.toFile())) {
        require(opened.size() > 0, "that jar is empty, so " + id + " could not run it");
      } catch (ZipException e) {
        throw new ConfigException("that file is not a jar: " + Text.reason(e), e);
      }
      StagedFiles.addJar(folder, jar);
      return id;
    }

    @Override
    public Class<ReplicaId> resultType() {
      return ReplicaId.class;
    }
  }
}
