package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.coding.PreparePayload;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/**
 * Scripted tests of reads, writes and trims (Loft paper, section 3.3), with and without faulty
 * servers and clients.
 */
class BlockProtocolTest extends ScriptedStoreFixture {
  @Test
  void aWriteTakesTwoRoundsAndSendsOneFragmentEachToAQuorum() {
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    assertThat(sent(BlockRequest.Prepare.class))
        .hasSize(3)
        .allMatch(prepare -> prepare.payload() instanceof PreparePayload.Fragment);
    assertThat(calls).hasSize(3 + 4);
    assertThat(fragmentCounts()).containsExactly(1L, 1L, 1L, 0L);
  }

  @Test
  void aReadTakesOneRoundAndMFragmentsAlsoWithAServerDown() {
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    for (int down : List.of(3, 0)) {
      sim.servers.forEach(SimBlockServer::start);
      sim.server(down).crash();
      calls.clear();
      assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
      assertThat(calls).hasSize(3);
      assertThat(sent(BlockRequest.Read.class))
          .filteredOn(BlockRequest.Read::withFragment)
          .hasSize(2);
    }
  }

  @Test
  void theSpareServerGetsTheWholeBlockAndCanReplaceAnotherInReads() {
    sim.server(0).crash();
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    assertThat(sent(BlockRequest.Prepare.class))
        .filteredOn(prepare -> prepare.payload() instanceof PreparePayload.WholeBlock)
        .hasSize(1);
    sim.server(0).start();
    sim.server(1).crash();
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void aSilentServerIsSoonAskedOnlyRarely() {
    sim.server(0).behaviour = SILENT;
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    for (int i = 0; i < 500; i++) {
      writer.write(BLOCK, sim.randomBlock());
    }
    assertThat(calls)
        .filteredOn(call -> call.server() == 0 && call.request() instanceof BlockRequest.Prepare)
        .hasSizeBetween(1, 6);
  }

  @Test
  void inconsistentFragmentsAreRefusedAndEveryReaderGetsTheSameBlock() {
    InconsistentEncoding inconsistent = InconsistentEncoding.of(sim, a, Set.of(2));
    WriteTimestamp timestamp = new WriteTimestamp(1, inconsistent.checksum().digest());
    Map<Integer, PrepareAck> acks = new TreeMap<>();
    assertThat(sim.server(2)
            .call(
                SimBlockStore.BYZANTINE,
                new BlockRequest.Prepare(BLOCK, timestamp, List.of(), inconsistent.fragment(2))))
        .isEqualTo(BlockReply.Refusal.INCONSISTENT);
    for (int server = 0; server < 3; server++) {
      acks.put(
          server,
          ((BlockReply.Prepared) sim.server(server)
                  .call(
                      SimBlockStore.BYZANTINE,
                      new BlockRequest.Prepare(BLOCK, timestamp, List.of(), inconsistent.whole())))
              .ack());
    }
    sim.codeParams.everyServer().forEach(server -> commit(server, BLOCK, timestamp, acks));
    for (SimBlockServer down : sim.servers) {
      down.crash();
      assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
      down.start();
    }
  }

  @Test
  void aPayloadWithFewerThanMConsistentFragmentsOrTheWrongDigestIsRefused() {
    InconsistentEncoding inconsistent = InconsistentEncoding.of(sim, a, Set.of(1, 2));
    assertThat(List.of(
            new BlockRequest.Prepare(
                BLOCK,
                new WriteTimestamp(0, inconsistent.checksum().digest()),
                List.of(),
                inconsistent.whole()),
            new BlockRequest.Prepare(
                BLOCK, timestamp(0, b), List.of(), sim.encode(a).payloadFor(0))))
        .allMatch(prepare -> sim.server(0).call(SimBlockStore.BYZANTINE, prepare)
            == BlockReply.Refusal.INCONSISTENT);
    assertThat(fragmentCounts()).containsOnly(0L);
  }

  @Test
  void aCompletedWriteIsNotUndoneByTheLateCommitOfAnAbandonedWrite() {
    byte[] greater = timestamp(1, a).isAfter(timestamp(1, b)) ? a : b;
    byte[] lesser = timestamp(1, a).isAfter(timestamp(1, b)) ? b : a;
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, greater, 0, 1, 2);
    newClient(SimBlockStore.WRITER).write(BLOCK, lesser);
    sim.codeParams
        .everyServer()
        .forEach(server -> commit(server, BLOCK, timestamp(1, greater), acks));
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(lesser);
  }

  @Test
  void aByzantineServerThatReportsEverNewerVersionsDoesNotStarveARead() {
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    sim.server(0).behaviour = (request, correctServer) -> new BlockReply.ReadResult(
        new CommittedWrite(timestamp(sim.scheduler.micros(), sim.randomBlock()), Map.of()),
        false,
        false,
        Optional.empty());
    sim.delayMicros = () -> 500;
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void acksWithAnInvalidMacForOneServerLeaveNothingStagedThere() {
    corruptMacsFor(1, 2);
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    for (int index = 0; index < 20; index++) {
      writer.write(BLOCK.withIndex(index), a);
    }
    sim.scheduler.runFor(10);
    assertThat(stagedCounts()).containsOnly(0L);
  }

  @Test
  void aLaggingServerCatchesUpInOneExtraRoundDespiteAByzantineServer() {
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    sim.server(1).crash();
    for (int i = 0; i < 100; i++) {
      writer.write(BLOCK, sim.randomBlock());
    }
    sim.server(1).start();
    claimCommitted(0, 0);
    calls.clear();
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    assertThat(latest(1)).isEqualTo(timestamp(101, a));
    assertThat(calls)
        .filteredOn(call -> call.server() == 1 && call.request() instanceof BlockRequest.Prepare)
        .hasSize(2);
  }

  @Test
  void aWriteGivesUpANumberThatOnlyAByzantineServerAndOneOtherHaveReached() {
    for (int number = 1; number <= 5_000; number++) {
      prepareAt(BLOCK, number, b, 1);
    }
    alterPrepareReplies(
        0,
        (request, real) -> new BlockReply.Prepared(
            5_001,
            real.ack(),
            5_000,
            5_000,
            new TimestampProof(5_001, real.timestampProof().macs())));
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    assertThat(latest(2).number()).isLessThan(20);
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void withoutAQuorumCallsFailWithinATimeoutOrTwoNameTheServersAndStageNothing() {
    sim.server(0).crash();
    sim.server(2).crash();
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    assertThatThrownBy(() -> writer.write(0, sim.randomBytes(1000 * SimBlockStore.BLOCK_BYTES)))
        .hasMessageContaining(
            "of volume 'disk': too few servers served it within 30.0 s; server 0: it is down; server 2: it is down");
    assertThat(sim.scheduler.millis()).isLessThan(2 * SimBlockClient.TIMEOUT_MILLIS + 1_000);
    assertThat(stagedCounts()).containsOnly(0L);
  }

  @Test
  void aReadOnlyClientsWriteAndAReadOutsideTheVolumeFailAtOnce() {
    assertThatThrownBy(() -> newClient(SimBlockStore.READER).write(BLOCK, a))
        .hasMessageContaining("this client is read-only");
    assertThatThrownBy(
            () -> newClient(SimBlockStore.READER).read(BLOCK.withIndex(SimBlockStore.BLOCKS)))
        .hasMessageContaining("no such volume, or a smaller one");
    assertThat(sim.scheduler.millis()).isLessThan(100);
  }

  @Test
  void rangesOfAnyAlignmentBehaveLikeAnArrayAlsoWhenTheyShareBlocks() {
    SimBlockClient client = newClient(SimBlockStore.WRITER);
    SplittableRandom random = sim.scheduler.random();
    byte[] model = new byte[40 * SimBlockStore.BLOCK_BYTES];
    for (int round = 0; round < 100; round++) {
      int[] cuts = random.ints(12, 0, model.length).sorted().toArray();
      int[] left = {0};
      for (int i = 0; i + 1 < cuts.length; i += 1 + random.nextInt(2)) {
        boolean zeros = random.nextInt(3) == 0;
        byte[] bytes =
            zeros ? new byte[cuts[i + 1] - cuts[i]] : sim.randomBytes(cuts[i + 1] - cuts[i]);
        System.arraycopy(bytes, 0, model, cuts[i], bytes.length);
        left[0]++;
        if (zeros) {
          client.volumes.zero(
              SimBlockStore.VOLUME, cuts[i], bytes.length, () -> left[0]--, why -> {});
        } else {
          client.volumes.write(SimBlockStore.VOLUME, cuts[i], bytes, () -> left[0]--, why -> {});
        }
      }
      assertThat(sim.scheduler.runUntil(() -> left[0] == 0, 1_000)).isTrue();
      assertThat(client.read(cuts[0], model.length - cuts[0]))
          .isEqualTo(Arrays.copyOfRange(model, cuts[0], model.length));
    }
  }

  @Test
  void aTrimFreesFragmentsAcrossPagesAndSkipsUnwrittenBlocksThatAByzantineServerLists() {
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    writer.write(0, sim.randomBytes(1_500 * SimBlockStore.BLOCK_BYTES));
    sim.server(0).behaviour = (request, correctServer) ->
        request instanceof BlockRequest.ListBlocks survey
            ? new BlockReply.BlockList(LongStream.range(0, BlockReply.BlockList.PAGE_SIZE)
                .map(i -> survey.block().index() + i)
                .boxed()
                .toList())
            : correctServer.apply(request);
    writer.zero(SimBlockStore.BLOCK_BYTES, (SimBlockStore.BLOCKS - 1L) * SimBlockStore.BLOCK_BYTES);
    assertThat(fragmentCounts()).containsExactly(1L, 1L, 1L, 0L);
    assertThat(sim.server(1).status().blocks()).isEqualTo(1_500);
  }

  @Test
  void overwritesTakeNoMoreDiskAlsoAcrossRestarts() {
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    writer.write(BLOCK, a);
    writer.write(BLOCK, b);
    long size = sim.server(0).file.size();
    for (int i = 0; i < 20; i++) {
      sim.servers.forEach(SimBlockServer::crash);
      sim.servers.forEach(SimBlockServer::start);
      sim.scheduler.runFor(100);
      writer.write(BLOCK, sim.randomBlock());
      writer.write(BLOCK, sim.randomBlock());
    }
    assertThat(sim.server(0).file.size()).isEqualTo(size);
  }

  @Test
  void corruptedMessagesNeitherCrashADecoderNorChangeABlock() {
    sim.server(0).crash();
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    writer.write(BLOCK, a);
    sim.server(0).start();
    newClient(SimBlockStore.ADMIN).repair(StoreRepair.Mode.REPAIR);
    SplittableRandom random = sim.scheduler.random();
    int rejected = 0;
    for (int i = 0; i < 20_000; i++) {
      SimBlockStore.Call call = sim.scheduler.pick(calls);
      byte[] bytes = (i % 2 == 0 ? call.request() : call.reply()).encode();
      bytes = Arrays.copyOf(bytes, Math.max(1, bytes.length - random.nextInt(8) / 7));
      bytes[random.nextInt(Math.min(bytes.length, 1 + random.nextInt(200)))] =
          (byte) random.nextInt();
      try {
        if (i % 2 == 0) {
          sim.server(call.server())
              .call(
                  SimBlockStore.READER,
                  Decoder.decode(bytes, in -> BlockRequest.read(in, sim.codeParams)));
        } else {
          assertThat(Decoder.decode(bytes, in -> BlockReply.read(in, sim.codeParams))
                  .encode())
              .isEqualTo(bytes);
        }
      } catch (MalformedException e) {
        rejected++;
      }
    }
    assertThat(rejected).isBetween(1_000, 19_000);
    assertThat(writer.read(BLOCK)).isEqualTo(a);
  }
}
