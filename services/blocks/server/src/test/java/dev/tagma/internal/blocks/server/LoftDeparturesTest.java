package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.NumberedMessage;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.TimestampProof;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Scripted schedules under which the protocol would fail if it were built exactly as the Loft paper
 * describes it (sections 3.3 and 3.5). Each tests a place where the code departs from the paper, or
 * fills a gap in it.
 */
class LoftDeparturesTest extends ScriptedStoreFixture {
  @Test
  void aCommitRevealsNoNonceOfANumberThatTheWriterDidNotChoose() {
    // Only server 2 has the first commit. So servers 0 and 1 first prepare the next write under
    // number 1, which the writer does not use.
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, a, 0, 1, 2);
    commit(2, BLOCK, timestamp(1, a), acks);
    newClient(SimBlockStore.WRITER).write(BLOCK, b);

    assertThat(calls)
        .anyMatch(
            call -> call.reply() instanceof BlockReply.Prepared prepared && prepared.number() == 1);
    assertThat(sent(BlockRequest.Commit.class)).hasSize(4).allSatisfy(commit -> {
      assertThat(commit.timestamp()).isEqualTo(timestamp(2, b));
      assertThat(commit.acks())
          .allMatch(ack ->
              ack.nonce().equals(sim.server(ack.from()).serverMacs.nonce(BLOCK, timestamp(2, b))));
    });
  }

  @Test
  void aByzantineServerCannotGetAWriteReadUnderANumberThatWasOnlyPrepared() {
    prepareAt(BLOCK, 1, a, 0, 1, 2);
    Map<Integer, Mac128> noncesOfNumberTwo = new TreeMap<>();
    prepareAt(BLOCK, 2, a, 0, 1, 2)
        .forEach((server, ack) -> noncesOfNumberTwo.put(server, ack.nonce()));
    reportVersion(0, timestamp(1, a), a, noncesOfNumberTwo);
    // While server 3 is silent, the Byzantine server's version is the only candidate that is recent
    // enough, so the reader tries it.
    sim.server(3).behaviour = SILENT;
    sim.scheduler.after(3_000_000, () -> sim.server(3).behaviour = SimBlockServer.CORRECT);

    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(ZEROS);
    assertThat(calls).anyMatch(call -> call.reply() == BlockReply.Refusal.UNPROVEN);
  }

  @Test
  void acksCountOnlyForTheirOwnBlockVolumeAndTimestamp() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, a, 0, 1, 2);
    assertThat(List.of(
            commit(0, BLOCK.withIndex(1), timestamp(1, a), acks),
            commit(0, new BlockId("other", 0), timestamp(1, a), acks),
            commit(0, BLOCK, timestamp(2, a), acks),
            commit(0, BLOCK, timestamp(1, b), acks)))
        .containsOnly(BlockReply.Refusal.UNPROVEN);
    assertThat(commit(0, BLOCK, timestamp(1, a), acks)).isEqualTo(BlockReply.DONE);
  }

  @Test
  void aServersOwnMacsCannotBeReflectedToItAndNoAckCountsTwice() {
    PrepareAck own = prepareAt(BLOCK, 1, a, 0).get(0);
    // Server 0's MAC for server i uses the same pairwise key with which server 0 verifies the MACs
    // from server i.
    List<PrepareAck.ForServer> reflected = IntStream.range(0, 4)
        .mapToObj(
            server -> new PrepareAck.ForServer(server, own.nonce(), own.macs().get(server)))
        .toList();
    for (List<PrepareAck.ForServer> forged :
        List.of(reflected, Collections.nCopies(4, reflected.get(0)))) {
      assertThat(sim.server(0)
              .call(
                  SimBlockStore.BYZANTINE, new BlockRequest.Commit(BLOCK, timestamp(1, a), forged)))
          .isEqualTo(BlockReply.Refusal.UNPROVEN);
    }
  }

  @Test
  void aServerThatAnswersWithTheLargestNumberCannotExhaustTheNumbers() {
    claimCommitted(0, Decoder.NUMBER_LIMIT - 2);
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    writer.write(BLOCK, a);
    writer.write(BLOCK, b);
    assertThat(latest(1)).isEqualTo(timestamp(2, b));
    assertThat(stagedCounts()).containsOnly(0L);
  }

  @Test
  void aClientCannotSkipNumbersWithTheTimestampProofsOfFServers() {
    long far = 1_000_000;
    TimestampProof.ForServer byzantineProof =
        sim.server(0).serverMacs.timestampProof(BLOCK, far).forServer(0, 1);
    TimestampProof.ForServer ofAnotherBlock =
        sim.server(2).serverMacs.timestampProof(BLOCK.withIndex(1), far).forServer(2, 1);
    BlockRequest.Prepare prepare = new BlockRequest.Prepare(
        BLOCK,
        timestamp(far, a),
        List.of(byzantineProof, byzantineProof, ofAnotherBlock),
        sim.encode(a).payloadFor(1));
    assertThat(
            ((BlockReply.Prepared) sim.server(1).call(SimBlockStore.BYZANTINE, prepare)).number())
        .isEqualTo(1);
  }

  @Test
  void aWriteGetsTheNumberAfterACommitThatOnlyOneServerHas() {
    commit(0, BLOCK, timestamp(1, a), prepareAt(BLOCK, 1, a, 0, 1, 3));
    sim.server(3).behaviour = SILENT;
    newClient(SimBlockStore.WRITER).write(BLOCK, b);
    assertThat(latest(2)).isEqualTo(timestamp(2, b));
  }

  @Test
  void aReadOnlyClientCannotCommitOtherBytesUnderTheCurrentNumber() {
    newClient(SimBlockStore.WRITER).write(BLOCK, a);
    byte[] rival = Stream.generate(sim::randomBlock)
        .filter(block -> timestamp(1, block).isAfter(timestamp(1, a)))
        .findFirst()
        .orElseThrow();
    List<Mac128> nonces =
        List.copyOf(sim.server(0).blockRecord(BLOCK).latest().nonces().values());
    Map<Integer, PrepareAck> byzantineAcks =
        Map.of(3, sim.server(3).serverMacs.prepareAck(BLOCK, timestamp(1, rival)));
    for (int server = 0; server < 3; server++) {
      BlockRequest writeBack = new BlockRequest.WriteBack(
          BLOCK,
          timestamp(1, rival),
          nonces,
          PrepareAck.forServer(byzantineAcks, server),
          sim.encode(rival).payloadFor(server));
      assertThat(sim.server(server).call(SimBlockStore.READER, writeBack))
          .isEqualTo(BlockReply.Refusal.UNPROVEN);
      assertThat(prepare(SimBlockStore.READER, server, BLOCK, 1, rival))
          .isEqualTo(BlockReply.Refusal.READ_ONLY);
    }
  }

  @Test
  void aPreparedFragmentOutlivesCrashesAndAnyNumberOfOtherPrepares() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, a, 0, 1, 2);
    for (int server = 0; server < 3; server++) {
      for (int i = 0; i < 2 * BlockServer.STAGED_PER_BLOCK; i++) {
        prepare(SimBlockStore.BYZANTINE, server, BLOCK, 2 + i, sim.randomBlock());
      }
    }
    sim.servers.forEach(SimBlockServer::crash);
    sim.servers.forEach(SimBlockServer::start);
    sim.codeParams.everyServer().forEach(server -> commit(server, BLOCK, timestamp(1, a), acks));
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
    assertThat(fragmentCounts().get(0)).isEqualTo(BlockServer.STAGED_PER_BLOCK);
  }

  @Test
  void aPrepareIsAnsweredOnlyAfterItsFragmentIsOnDisk() {
    List<Long> fragmentsAfterCrash = new ArrayList<>();
    Receiver cutsPowerOnAReply = new Receiver() {
      @Override
      public void opened(Link link) {
        link.send(new NumberedMessage<>(
                0,
                new BlockRequest.Prepare(
                    BLOCK, timestamp(0, a), List.of(), sim.encode(a).payloadFor(0)))
            .encode());
      }

      @Override
      public void received(Link link, byte[] message, MemoryPermit permit) {
        sim.server(0).crash();
        sim.server(0).start();
        fragmentsAfterCrash.addAll(fragmentCounts());
      }

      @Override
      public void closed(Link link) {}
    };
    sim.delayMicros = () -> 0;
    sim.connect(SimBlockStore.WRITER, cutsPowerOnAReply, 0, sim.server(0).handler());
    sim.scheduler.runFor(10);
    assertThat(fragmentsAfterCrash).containsExactly(1L, 0L, 0L, 0L);
    BlockReply.ReadResult found = (BlockReply.ReadResult) sim.server(0)
        .call(
            SimBlockStore.READER,
            new BlockRequest.Read(BLOCK, true, Optional.of(timestamp(0, a).digest())));
    assertThat(found.fragment())
        .hasValueSatisfying(fragment ->
            assertThat(fragment.isSameAs(sim.encode(a).storedFragmentOf(0))).isTrue());
  }

  @Test
  void onlyTheClientAtItsLimitOfStagedWritesIsRefused() {
    for (int server = 0; server < 3; server++) {
      for (int index = 0; index < SimBlockStore.STAGED_PER_CLIENT; index++) {
        prepareAt(BLOCK.withIndex(index), 1, a, server);
      }
    }
    SimBlockClient byzantineClient = newClient(SimBlockStore.BYZANTINE);
    assertThatThrownBy(() -> byzantineClient.write(BLOCK, b))
        .hasMessageContaining("too many unfinished writes");
    SimBlockClient writer = newClient(SimBlockStore.WRITER);
    writer.write(BLOCK, b);
    writer.write(BLOCK.withIndex(1), b);
    assertThat(byzantineClient.read(BLOCK)).isEqualTo(b);
    // The writer's two commits have dropped two of the Byzantine client's staged writes, so that
    // client is below its limit again.
    byzantineClient.write(BLOCK, a);
  }

  @Test
  void aCommitMayComeBeforeItsFragment() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 1, a, 1, 2, 3);
    sim.codeParams.everyServer().forEach(server -> commit(server, BLOCK, timestamp(1, a), acks));
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
    prepareAt(BLOCK, 1, a, 0);
    assertThat(fragmentCounts()).containsOnly(1L);
    assertThat(stagedCounts()).containsOnly(0L);
  }

  @Test
  void aBlockWhoseFragmentsAreIdenticalCanBeRead() {
    byte[] ones = new byte[SimBlockStore.BLOCK_BYTES];
    Arrays.fill(ones, (byte) 1);
    newClient(SimBlockStore.WRITER).write(BLOCK, ones);
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(ones);
  }

  @Test
  void whenMExceedsFPlusOneAReadWritesBackDespiteTwoFPlusOneEqualReports() {
    SimBlockStore wide = new SimBlockStore(1, 1, 4);
    SimBlockClient writer = new SimBlockClient(wide, SimBlockStore.WRITER);
    for (int server = 3; server < 6; server++) {
      wide.server(server).behaviour = (request, correctServer) ->
          request instanceof BlockRequest.Commit ? BlockReply.DONE : correctServer.apply(request);
    }
    writer.write(BLOCK, a);
    wide.servers.forEach(server -> server.behaviour = SimBlockServer.CORRECT);
    assertThat(new SimBlockClient(wide, SimBlockStore.READER).read(BLOCK)).isEqualTo(a);
    assertThat(wide.servers)
        .allMatch(server -> server.blockRecord(BLOCK).latest().timestamp().number() == 1);
  }
}
