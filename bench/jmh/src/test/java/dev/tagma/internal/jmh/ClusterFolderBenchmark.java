package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.server.setup.ClusterCreator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/**
 * The base class of benchmarks that need the files of a cluster. It creates a temporary cluster
 * folder, but starts no replica.
 */
public abstract class ClusterFolderBenchmark extends BenchmarkDefaults {
  Path folder;
  ClusterConfig cluster;
  Keyring keyring;

  /**
   * Sets up the benchmark, and returns the resources that must be closed before the folder is
   * deleted.
   */
  abstract List<AutoCloseable> open() throws IOException;

  private List<AutoCloseable> opened;

  @Setup
  public void create() throws IOException {
    folder = Files.createTempDirectory("tagma-");
    cluster = ClusterCreator.create(folder, plan("minbft"));
    keyring = new KeyFolder(folder.resolve(ClusterCreator.CLIENT))
        .keyring(cluster, new ClientId(ClusterCreator.CLIENT));
    opened = open();
  }

  @TearDown
  public void delete() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
    Folders.delete(folder);
  }

  /**
   * Returns a signed envelope with the given commands, as the first envelope of a client's session.
   */
  Envelope envelope(Stream<Bytes> commands) {
    return Envelope.sign(
        new Envelope.Header(new ClientId(ClusterCreator.CLIENT), new SessionId(1, 1), 0, 0),
        commands.map(command -> new Operation(Operation.Kind.COMMAND, command)).toList(),
        keyring);
  }

  static Batch batch(Envelope envelope) {
    return new Batch(1, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelope));
  }
}
