package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReplicaProvisionerTest {
  @Test
  void undoMovesADamagedFolderBackAndLeavesNoNewFolder(@TempDir Path folder) throws IOException {
    ClusterConfig cluster = ClusterCreator.create(
        folder,
        ClusterPlan.local(
            ProtocolKind.MINBFT,
            1,
            "kv",
            new UsigKeys(UsigBackend.DAEMON, UsigForm.HMAC),
            Durability.SYNC));
    ReplicaId id = new ReplicaId(1);
    Path replica = ReplicaFolder.in(folder, id);
    Path settings = Files.writeString(replica.resolve(ReplicaFolder.FILE), "damaged");
    List<Path> before = Folders.list(folder);
    ReplicaProvisioner provisioner =
        new ReplicaProvisioner(Optional.of(new ClusterFolder(folder)), EpochChain.of(cluster));
    provisioner.ensureFolder(replica, id, cluster.member(id).address(), UsigBackend.DAEMON);
    provisioner.generateKeys(replica, id);
    provisioner.createCounter(replica, id, UsigBackend.DAEMON, UsigForm.HMAC);
    assertThat(settings).content().isNotEqualTo("damaged");

    provisioner.undo();

    assertThat(settings).hasContent("damaged");
    assertThat(Folders.list(folder)).isEqualTo(before);
  }
}
