package dev.tagma.internal.server.setup;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.usig.EnrolledCounters;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Tests what joining checks in a configuration that someone else has written, and what it stores.
 */
class JoinerTest {
  private static final ReplicaId SELF = new ReplicaId(1);
  private static final ClientId ADMIN = new ClientId("ops");

  @TempDir
  Path root;

  private final List<ReplicaPublicKeyFile> members = new ArrayList<>();
  private Path replica;
  private Path admin;
  private Path jar;
  private ClientPublicKeyFile adminKeys;

  @BeforeEach
  void makeMembers() throws IOException {
    for (int id = 0; id < 3; id++) {
      Path counter = root.resolve("counter-" + id);
      UsigKeys.enrol(UsigBackend.DAEMON, counter);
      String text = Keygen.replica(
          root.resolve("replica-" + id),
          new ReplicaId(id),
          Optional.of(new Address("host-" + id, 7400)),
          new Keygen.EnrolledCounter(counter, Optional.empty()));
      members.add(ReplicaPublicKeyFile.read(Files.writeString(root.resolve(id + ".yaml"), text)));
    }
    replica = root.resolve("replica-1");
    admin = root.resolve("ops");
    adminKeys = Keygen.client(admin, ADMIN);
    jar = Files.writeString(root.resolve("a.jar"), "code");
  }

  @Test
  void aReplicaJoinsWithItsJarAndMayJoinAgainWithoutIt() throws IOException {
    EpochChain epochs = found("c");

    new Joiner(replica, epochs).joinReplica(Optional.of(jar), Optional.empty(), false);
    new Joiner(replica, epochs).joinReplica(Optional.empty(), Optional.empty(), false);

    assertThat(ReplicaFolder.read(replica).isMember()).isTrue();
    assertThat(replica.resolve(ReplicaFolder.SERVICE_JAR)).hasContent("code");
  }

  /**
   * Each case changes one of replica 1's lines in {@code cluster.yaml}, or a line of the cluster's.
   */
  @ParameterizedTest
  @CsvSource(delimiter = '|', textBlock = """
      (?s)(id: 1.*?signing-key: ")[0-9a-f]{8} | $100000000               | this folder's keys
      (?s)(id: 1.*?tls-key: ")[0-9a-f]{8}     | $100000000               | this folder's keys
      (?s)(id: 1.*?usig-key: ")[0-9a-f]{8}    | $100000000               | this host's counter
      (?s)(id: 1.*?usig: )daemon              | $1nonsecure              | this host's counter
      (?s)(id: 1.*?usig-)millis: 0            | $1start: 9               | this host's counter
      usig-form: signature                    | usig-form: hmac          | this host's counter
      host-1                                  | elsewhere                | and not at host-1:7400
      (service-jar-sha256: ")[0-9a-f]{8}      | $100000000               | the jar has the SHA-256 hash
      """)
  void aConfigurationThatMisstatesTheReplicaIsRefused(
      String pattern, String replacement, String problem) throws IOException {
    found("c");
    Path file = root.resolve("c").resolve(ClusterFile.NAME);
    Files.writeString(file, Files.readString(file).replaceFirst(pattern, replacement));
    Joiner joiner = new Joiner(replica, EpochFolder.read(root.resolve("c")));

    assertThatThrownBy(() -> joiner.joinReplica(Optional.of(jar), Optional.empty(), false))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(problem);
    assertThat(replica.resolve(ClusterFile.NAME)).doesNotExist();
    assertThat(replica.resolve(ReplicaFolder.SERVICE_JAR)).doesNotExist();
  }

  @Test
  void aMissingJarIsAskedFor() throws IOException {
    Joiner joiner = new Joiner(replica, found("c"));

    assertThatThrownBy(() -> joiner.joinReplica(Optional.empty(), Optional.empty(), false))
        .hasMessageContaining("--service-jar");
  }

  @Test
  void aReplicaMayChangeItsClusterOnlyUntilItHasRun() throws IOException {
    EpochChain first = found("first");
    EpochChain second = found("second");
    new Joiner(replica, first).joinReplica(Optional.of(jar), Optional.empty(), false);
    new Joiner(replica, second).joinReplica(Optional.of(jar), Optional.empty(), false);
    StagedFiles.promote(ReplicaFolder.read(replica), true);

    assertThat(new Joiner(replica, second).joinReplica(Optional.of(jar), Optional.empty(), false))
        .contains("already");
    assertThatThrownBy(
            () -> new Joiner(replica, first).joinReplica(Optional.of(jar), Optional.empty(), true))
        .hasMessageContaining("another cluster");
    assertThat(ClusterFile.read(replica)).isEqualTo(second.current());
  }

  @Test
  void aReplicaThatIsNotListedJoinsOnlyEarly() throws IOException {
    Path spare = root.resolve("spare");
    Keygen.replica(spare, SELF, Optional.empty(), new Keygen.NonsecureCounter());
    Joiner joiner = new Joiner(spare, found("c"));

    assertThatThrownBy(() -> joiner.joinReplica(Optional.of(jar), Optional.empty(), false))
        .hasMessageContaining("--early");
    assertThat(joiner.joinReplica(Optional.of(jar), Optional.empty(), true)).contains("waits");
    assertThat(ReplicaFolder.read(spare).isMember()).isFalse();
  }

  @Test
  void aReplicaOfARestoredClusterNeedsTheState() throws IOException {
    ClusterConfig cluster = found("c").current();
    Joiner joiner = new Joiner(
        replica,
        EpochChain.of(cluster.withInitialCheckpoint(
            new CheckpointId(9, cluster.digest(), cluster.digest()))));
    Path state = Files.createDirectory(root.resolve("state"));
    Files.writeString(state.resolve("table"), "rows");

    assertThatThrownBy(() -> joiner.joinReplica(Optional.of(jar), Optional.empty(), false))
        .hasMessageContaining("--state");
    joiner.joinReplica(Optional.of(jar), Optional.of(state), false);
    assertThat(ReplicaFolder.state(replica).resolve("table")).hasContent("rows");
  }

  @Test
  void aClientJoinsOnlyUnderItsOwnKeysAndNeverGoesBackAnEpoch() throws IOException {
    EpochChain epochs = found("c");
    Path namesake = root.resolve("namesake");
    Keygen.client(namesake, ADMIN);
    assertThatThrownBy(() -> new Joiner(namesake, epochs).joinClient())
        .hasMessageContaining("does not list this folder's keys");

    assertThat(new Joiner(admin, epochs).joinClient()).contains("role admin");
    new Joiner(admin, EpochChain.of(new ConfigBuilder(epochs.current()).build())).joinClient();
    assertThat(new Joiner(admin, epochs).joinClient()).contains("already");
    assertThat(ClientFolder.read(admin).cluster().epoch()).isEqualTo(1);
  }

  /** Writes a new cluster of the members into a folder, and returns its first epoch. */
  private EpochChain found(String name) throws IOException {
    ClusterPlan plan = new ClusterPlan(
        ProtocolKind.MINBFT,
        1,
        0,
        "Ledger",
        Optional.of(jar),
        new EnrolledCounters(
            members.stream().map(member -> member.counter().orElseThrow()).toList()),
        Durability.SYNC,
        ClusterPlan.loopback(ProtocolKind.MINBFT, 1),
        7400,
        false);
    return EpochChain.of(ClusterCreator.create(
        root.resolve(name),
        plan,
        new InitialMembers(members, List.of(adminKeys.withRole(Caller.Role.ADMIN))),
        Optional.empty(),
        ExecutionRules.LATEST));
  }
}
