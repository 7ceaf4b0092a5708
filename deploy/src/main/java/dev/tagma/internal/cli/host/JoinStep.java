package dev.tagma.internal.cli.host;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.Joiner;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Joins a replica's or a client's folder to a cluster, and returns a sentence on the outcome.
 *
 * @param publicFiles a folder with the cluster's {@code cluster.yaml} and {@code epochs/}
 */
record JoinStep(
    Path folder,
    Path publicFiles,
    @Nullable Path jar,
    @Nullable Path state,
    boolean early) implements Step<String> {
  @Override
  public String run() throws IOException {
    Joiner joiner = new Joiner(folder, EpochFolder.read(publicFiles));
    if (ReplicaFolder.isAt(folder)) {
      return joiner.joinReplica(Optional.ofNullable(jar), Optional.ofNullable(state), early);
    }
    require(
        Files.exists(folder.resolve(ClientFolder.FILE)),
        folder
            + " is no replica's or client's folder that this user can read; 'tagma prepare' and 'tagma keygen' make them");
    require(
        jar == null && state == null && !early,
        "--service-jar, --state and --early are for replicas");
    return joiner.joinClient();
  }

  @Override
  public Class<String> resultType() {
    return String.class;
  }
}
