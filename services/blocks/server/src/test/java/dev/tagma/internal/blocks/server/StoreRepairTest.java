package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.client.BlockClientCore;
import dev.tagma.internal.blocks.client.ServerStatuses;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.codec.Digest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Scripted tests of the repair of a store with 20 written blocks, and of the rebuild of a server
 * that has lost its data.
 */
class StoreRepairTest extends ScriptedStoreFixture {
  private static final long WRITTEN = 20;

  private final SimBlockClient admin = newClient(SimBlockStore.ADMIN);
  private final byte[] bytes = sim.randomBytes((int) WRITTEN * SimBlockStore.BLOCK_BYTES);

  @BeforeEach
  void write() {
    admin.write(0, bytes);
    sim.scheduler.runFor(10);
  }

  @Test
  void aServerThatIsSlowToConnectIsWaitedFor() {
    BlockClientCore core =
        new BlockClientCore(sim.codeParams, sim.clock, SimBlockClient.TIMEOUT_MILLIS);
    List<ServerStatuses> polled = new ArrayList<>();
    ServerStatuses.poll(core, polled::add, why -> {});
    sim.scheduler.every(BlockClientCore.TICK_MILLIS, polled::isEmpty, core::tick);
    sim.scheduler.runFor(3_000);
    sim.servers.forEach(
        server -> sim.connect(SimBlockStore.ADMIN, core, server.index, server.handler()));
    sim.scheduler.runFor(100);
    assertThat(polled).map(ServerStatuses::serving).containsExactly(4L);
  }

  @Test
  void theRepairOfASoundStoreOnlyReads() {
    calls.clear();
    assertThat(admin.repair(StoreRepair.Mode.REPAIR))
        .isEqualTo(new StoreRepair.Outcome(
            WRITTEN, Map.of(), Map.of(), 0, List.of(), Map.of(), Map.of(), Set.of()));
    assertThat(sent(BlockRequest.WriteBack.class)).isEmpty();
  }

  @Test
  void aCheckCountsCorruptFragmentsAndARepairReplacesThem() {
    sim.server(2).file.corruptAllSlots();
    for (StoreRepair.Mode mode : List.of(StoreRepair.Mode.CHECK, StoreRepair.Mode.REPAIR)) {
      assertThat(admin.repair(mode).damaged()).isEqualTo(Map.of(2, WRITTEN));
    }
    assertThat(admin.repair(StoreRepair.Mode.CHECK).damaged()).isEmpty();
    assertReadsWithout(0);
  }

  @Test
  void aServerThatLostItsDiskIsNotBelievedUntilItIsRebuilt() {
    sim.server(1).loseDisk();
    // Servers 2 and 3 play a lagging and a Byzantine server, and report the block as unwritten. If
    // the emptied server counted too, the three would be a quorum for the old bytes.
    sim.server(3).behaviour = (request, correctServer) ->
        new BlockReply.ReadResult(CommittedWrite.INITIAL, false, false, Optional.empty());
    sim.server(2).behaviour = sim.server(3).behaviour;
    assertThatThrownBy(() -> newClient(SimBlockStore.READER).read(BLOCK))
        .hasMessageContaining("too few servers");
    sim.servers.forEach(server -> server.behaviour = SimBlockServer.CORRECT);
    assertThat(prepare(SimBlockStore.WRITER, 1, BLOCK, 0, a))
        .isEqualTo(BlockReply.Refusal.REBUILDING);

    assertThat(admin.repair(StoreRepair.Mode.CHECK).rebuilt()).isEmpty();
    assertThat(admin.repair(StoreRepair.Mode.REPAIR).rebuilt()).containsExactly(1);
    assertReadsWithout(0);
  }

  @Test
  void onlyAnAdminWhoKnowsOfThisLossAndOfEveryVolumeEndsARebuild() {
    SimBlockServer server = sim.server(0);
    server.loseDisk();
    Digest volumes = sim.settings.catalogue().digest();
    BlockRequest.EndRebuild earlier =
        new BlockRequest.EndRebuild(server.status().lossId(), volumes);
    server.loseDisk();
    server.crash();
    server.start();
    long lossId = server.status().lossId();
    assertThat(List.of(
            server.call(SimBlockStore.ADMIN, earlier),
            server.call(SimBlockStore.WRITER, new BlockRequest.EndRebuild(lossId, volumes)),
            server.call(
                SimBlockStore.ADMIN, new BlockRequest.EndRebuild(lossId, WriteTimestamp.ZEROS))))
        .containsOnly(BlockReply.Refusal.REBUILDING);
    assertThat(server.call(SimBlockStore.ADMIN, new BlockRequest.EndRebuild(lossId, volumes)))
        .isEqualTo(BlockReply.DONE);
  }

  @Test
  void whileAServerIsDownARepairGivesFragmentsToTheSpareServer() {
    sim.server(0).crash();
    sim.scheduler.runFor(100);
    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(outcome.absent()).isEqualTo(Map.of(0, "it is down"));
    assertThat(fragmentCounts()).containsOnly(WRITTEN);
  }

  @Test
  void aServerThatIgnoresWriteBacksIsLeftOutAndTheOthersAreRepaired() {
    sim.server(0).file.corruptAllSlots();
    sim.server(1).behaviour = (request, correctServer) ->
        request instanceof BlockRequest.WriteBack ? null : correctServer.apply(request);
    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(outcome.repaired()).isEqualTo(Map.of(0, WRITTEN));
    assertThat(outcome.absent()).containsOnlyKeys(1);
  }

  @Test
  void serversThatAnswerLateOneAfterAnotherDoNotMakeABlockRepairTimeOut() {
    sim.server(0).file.corruptAllSlots();
    sim.server(0).behaviour = (request, correctServer) ->
        request instanceof BlockRequest.Commit ? null : correctServer.apply(request);
    Map<Integer, Long> ignoresWriteBacksUntil = Map.of(1, 3_000L, 2, 7_000L, 3, 15_000L);
    ignoresWriteBacksUntil.forEach((server, millis) ->
        sim.server(server).behaviour = (request, correctServer) ->
            request instanceof BlockRequest.WriteBack && sim.scheduler.millis() < millis
                ? null
                : correctServer.apply(request));
    assertThat(admin.repair(StoreRepair.Mode.REPAIR).absent()).containsKey(0);
    assertThat(sim.scheduler.millis()).isLessThan(SimBlockClient.TIMEOUT_MILLIS / 2);
  }

  @Test
  void acksWithAnInvalidMacForTheSpareServerDoNotStopItsRebuild() {
    sim.server(3).loseDisk();
    corruptMacsFor(1, 3);
    sim.scheduler.runFor(100);
    assertThat(admin.repair(StoreRepair.Mode.REPAIR).rebuilt()).containsExactly(3);
  }

  @Test
  void anUnreadableBlockIsReportedAndDelaysOnlyTheEndOfARebuild() {
    sim.server(0).loseDisk();
    sim.server(1).behaviour = (request, correctServer) -> correctServer.apply(
        request instanceof BlockRequest.Read read && read.block().equals(BLOCK)
            ? new BlockRequest.Read(BLOCK, false, Optional.empty())
            : request);
    sim.scheduler.runFor(100);
    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(outcome.unreadable()).containsExactly(BLOCK);
    assertThat(outcome.repaired()).isEqualTo(Map.of(0, WRITTEN - 1));
    assertThat(outcome.rebuilt()).isEmpty();

    admin.zero(0, SimBlockStore.BLOCK_BYTES);
    assertThat(admin.repair(StoreRepair.Mode.REPAIR).rebuilt()).containsExactly(0);
  }

  @Test
  void aRewriteFreesAbandonedWritesAndChangesNoByte() {
    prepareAt(BLOCK, 2, a, 0, 1);
    prepareAt(BLOCK.withIndex(1_000), 1, a, 3);
    admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(stagedCounts()).containsExactly(1L, 1L, 0L, 1L);
    sim.scheduler.runFor(BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).rewritten()).isEqualTo(2);
    assertThat(stagedCounts()).containsOnly(0L);
    assertThat(admin.read(BLOCK.withIndex(1_000))).isEqualTo(ZEROS);
    assertReadsWithout(3);
  }

  private void assertReadsWithout(int server) {
    sim.server(server).crash();
    assertThat(newClient(SimBlockStore.READER).read(0, bytes.length)).isEqualTo(bytes);
  }
}
