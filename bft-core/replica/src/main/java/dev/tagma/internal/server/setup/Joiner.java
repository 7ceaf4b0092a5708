package dev.tagma.internal.server.setup;

import static dev.tagma.internal.error.ConfigException.require;
import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Joins the folder of a replica or client that has made its own keys to a cluster, for {@code tagma
 * join}. Whoever wrote the configuration is not trusted, so nothing is stored unless it lists the
 * member as the member's public-key file did. Joining is safe to repeat.
 *
 * @param epochs the cluster's epochs, as the operator was given them
 */
public record Joiner(Path folder, EpochChain epochs) {
  private static final String ADVICE =
      ". Nothing has changed. Ask whoever made that file to use the public-key file of this folder";

  /** Joins a client, and returns a sentence that says what the client now is. */
  public String joinClient() throws IOException {
    ClientId id = ClientFolder.readId(folder);
    requireOwnKeys(id, StagingFolder.of(folder).attemptOf(cluster(), id).orElse(folder));
    Optional<EpochChain> own = ownEpochs();
    if (own.filter(this::isAhead).isPresent()) {
      return alreadyJoined(own.get());
    }
    storeEpochs(own);
    Caller.Role role = requireNonNull(cluster().clients().get(id)).role();
    return "%s has joined as %s, with the role %s. Its keys are listed correctly."
        .formatted(folder, id, EnumNames.of(role));
  }

  /**
   * Joins a replica, and returns a sentence that says what the replica now is.
   *
   * @param jar the service's jar, which is needed if the cluster has one that the folder lacks
   * @param state the state that a restored cluster starts from
   * @param isEarly whether the replica is to wait for a later epoch to list it
   */
  public String joinReplica(Optional<Path> jar, Optional<Path> state, boolean isEarly)
      throws IOException {
    ReplicaId id = ReplicaFolder.readId(folder);
    if (new KeyFolder(folder).exists()) {
      return confirmJoined();
    }
    require(
        epochs.first().epoch() == 0,
        "a replica needs the folder %s/ too; copy it from a replica's folder, and put it beside %s"
            .formatted(EpochFolder.NAME, ClusterFile.NAME));
    require(
        !DataLock.isHeld(ReplicaFolder.data(folder)),
        "a replica is running on " + folder + "; stop it first");
    Optional<Path> attempt = StagingFolder.of(folder).attemptOf(cluster(), id);
    if (attempt.isPresent()) {
      checkEntry(id, attempt.get());
    } else {
      require(
          isEarly,
          ClusterFile.NAME + " does not list this folder's keys for " + id + ADVICE
              + ". To start a new replica of a running cluster before the admins add it, give --early");
    }
    Optional<byte[]> code = checkJar(jar);
    boolean needsState = attempt.isPresent()
        && epochs.number() == 0
        && cluster().initialCheckpoint().isPresent()
        && !cluster().isWitness(id);
    require(
        needsState || state.isEmpty(), id + " starts from no restored state; leave out --state");
    require(
        !needsState || state.isPresent() || Files.exists(ReplicaFolder.state(folder)),
        "this cluster is restored from a backup; give --state with the folder 'state' that 'tagma restore' made");

    if (code.isPresent()) {
      Folders.replace(folder.resolve(ReplicaFolder.SERVICE_JAR), code.get());
    }
    if (state.isPresent()) {
      storeState(state.get());
    }
    storeEpochs(ownEpochs());
    return attempt.isPresent()
        ? "%s has joined as %s. Its keys, its counter and its address are listed correctly."
            .formatted(folder, id)
        : "%s has joined early. Once started, it waits for an epoch that lists it as %s."
            .formatted(folder, id);
  }

  /**
   * Changes nothing for a replica that has run, since it must never forget its cluster or an epoch.
   */
  private String confirmJoined() {
    EpochChain own = ReplicaFolder.read(folder).epochs();
    require(
        passesThrough(own, epochs) || passesThrough(epochs, own),
        folder
            + " holds a replica that has run in another cluster or configuration. Make a new folder with 'tagma prepare'");
    return alreadyJoined(own);
  }

  private void checkEntry(ReplicaId id, Path attempt) {
    requireOwnKeys(id, attempt);
    ClusterConfig.Member member = cluster().member(id);
    Keygen.stagedAddress(attempt)
        .ifPresent(address -> require(
            address.equals(member.address()),
            "%s lists %s at %s, and not at %s%s"
                .formatted(ClusterFile.NAME, id, member.address(), address, ADVICE)));
    ReplicaFolder joined =
        new ReplicaFolder(folder, epochs, id, ReplicaFolder.readSettings(folder));
    require(
        StagedFiles.stagedSettings(joined, cluster())
                .filter(own -> own.backend() == member.usig().backend())
                .isPresent()
            && cluster().usigForm() == UsigForm.SIGNATURE
            // The counter has not been used, so its stream cannot begin later.
            && member.usigStart() == 0,
        "%s does not list this host's counter for %s%s".formatted(ClusterFile.NAME, id, ADVICE));
  }

  private void requireOwnKeys(Principal self, Path holder) {
    require(
        new KeyFolder(holder).publicKeys().equals(cluster().keysOf(self)),
        "%s does not list this folder's keys for %s%s".formatted(ClusterFile.NAME, self, ADVICE));
  }

  /** Checks the jar against the configuration, and returns its content if it is to be stored. */
  private Optional<byte[]> checkJar(Optional<Path> jar) throws IOException {
    Optional<Digest> pinned = cluster().service().jar();
    if (jar.isEmpty()) {
      Path own = folder.resolve(ReplicaFolder.SERVICE_JAR);
      require(
          pinned.isEmpty() || (Files.exists(own) && ServiceSpec.hashOf(own).equals(pinned.get())),
          "this cluster's service has a jar; give that with --service-jar");
      return Optional.empty();
    }
    require(pinned.isPresent(), "this cluster's service has no jar; leave out --service-jar");
    byte[] content = Files.readAllBytes(jar.get());
    require(
        pinned.equals(Optional.of(Digest.of(content))),
        "the jar has the SHA-256 hash %s, and %s names %s. Nothing has changed"
            .formatted(Digest.of(content), ClusterFile.NAME, pinned.orElseThrow()));
    return Optional.of(content);
  }

  private void storeState(Path source) throws IOException {
    Path partial = Files.createDirectories(ReplicaFolder.data(folder), KeyFolder.OWNER_ONLY)
        .resolve("state.partial");
    Folders.delete(partial);
    Folders.copy(source, partial);
    Folders.syncTree(partial);
    Folders.delete(ReplicaFolder.state(folder));
    Folders.move(partial, ReplicaFolder.state(folder));
  }

  /** Stores the epochs. The folder keeps its own epoch certificates only if those lead there. */
  private void storeEpochs(Optional<EpochChain> own) throws IOException {
    if (own.filter(earlier -> passesThrough(epochs, earlier)).isEmpty()) {
      Folders.delete(folder.resolve(EpochFolder.NAME));
    }
    EpochFolder.write(folder, epochs);
  }

  /** Returns the epochs that the folder holds, or empty if it has none that can be read. */
  private Optional<EpochChain> ownEpochs() {
    try {
      return Optional.of(EpochFolder.read(folder));
    } catch (ConfigException missingOrDamaged) {
      return Optional.empty();
    }
  }

  private boolean isAhead(EpochChain own) {
    return own.current().id().equals(cluster().id()) && own.number() > epochs.number();
  }

  private String alreadyJoined(EpochChain own) {
    return "%s has joined this cluster already, and is in epoch %s. Nothing has changed."
        .formatted(folder, own.number());
  }

  /** Returns whether a chain contains the last epoch of another. */
  private static boolean passesThrough(EpochChain chain, EpochChain other) {
    return chain.first().epoch() <= other.number()
        && other.number() <= chain.number()
        && Anchor.of(chain.configAt(other.number())).equals(Anchor.of(other.current()));
  }

  private ClusterConfig cluster() {
    return epochs.current();
  }
}
