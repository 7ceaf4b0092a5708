package dev.tagma.internal.cluster;

import dev.tagma.Caller;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.TlsKey;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A test fixture: the configuration of three MinBFT replicas and one client, with real keys. Each
 * principal's folder is a subfolder of {@code folder}.
 */
public record TestCluster(Path folder, ClusterConfig cluster) {
  public static final ClientId CLIENT = new ClientId("client");

  public static TestCluster create(Path folder, int firstPort) throws IOException {
    return create(folder, firstPort, UsigBackend.NONSECURE);
  }

  public static TestCluster create(Path folder, int firstPort, UsigBackend backend)
      throws IOException {
    List<ClusterConfig.Member> members = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      ReplicaId id = new ReplicaId(i);
      members.add(new ClusterConfig.Member(
          id,
          new Address("127.0.0.1", firstPort + i),
          generate(folder, id),
          new UsigPin(backend, KeyFolder.random(32), 0)));
    }
    ClusterConfig.Client client =
        new ClusterConfig.Client(CLIENT, Caller.Role.READ_WRITE, generate(folder, CLIENT));
    return new TestCluster(
        folder,
        new ClusterConfig(
            KeyFolder.random(ClusterConfig.ID_BYTES),
            0,
            ProtocolKind.MINBFT,
            1,
            0,
            new ServiceSpec("null", Optional.empty()),
            UsigForm.HMAC,
            CheckpointInterval.DEFAULT,
            members,
            Map.of(CLIENT, client),
            ExecutionRules.LATEST,
            new ReplicaId(0),
            Optional.empty()));
  }

  public Path folderOf(Principal member) {
    return folder.resolve(member.toString());
  }

  public Keyring keyring(Principal member) {
    return new KeyFolder(folderOf(member)).keyring(cluster, member);
  }

  public TlsKey tls(Principal member) {
    return new KeyFolder(folderOf(member)).tls(cluster, member);
  }

  private static PublicKeys generate(Path folder, Principal member) throws IOException {
    return new KeyFolder(Files.createDirectories(folder.resolve(member.toString())))
        .generate(member + " of " + folder.getFileName());
  }
}
