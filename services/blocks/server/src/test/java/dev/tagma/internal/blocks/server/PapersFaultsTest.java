package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Numbered;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.blocks.Voucher;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.link.Link;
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

/** Schedules under which the protocol, built as its paper has it, fails. */
class PapersFaultsTest extends ScriptBase {
  @Test
  void aCommitShowsNoNonceOfANumberThatTheWriterPassedOver() {
    // Server 2 is ahead, so the first grants of servers 0 and 1 are for a number that is not used.
    Map<Integer, Grant> grants = grants(BLOCK, 1, a, 0, 1, 2);
    commit(2, BLOCK, stamp(1, a), grants);
    user(World.WRITER).write(BLOCK, b);

    assertThat(calls)
        .anyMatch(call -> call.reply() instanceof Reply.Granted granted && granted.number() == 1);
    assertThat(sent(Request.Commit.class)).hasSize(4).allSatisfy(commit -> {
      assertThat(commit.stamp()).isEqualTo(stamp(2, b));
      assertThat(commit.grants())
          .allMatch(grant ->
              grant.nonce().equals(world.server(grant.from()).seals.nonce(BLOCK, stamp(2, b))));
    });
  }

  @Test
  void aLiarCannotHaveAWriteReadUnderANumberThatItWasOnlyPreparedAt() {
    grants(BLOCK, 1, a, 0, 1, 2);
    Map<Integer, Tag> noncesOfTheNext = new TreeMap<>();
    grants(BLOCK, 2, a, 0, 1, 2)
        .forEach((server, grant) -> noncesOfTheNext.put(server, grant.nonce()));
    report(0, stamp(1, a), a, noncesOfTheNext);
    // With the last server slow, the reader has every reason to try the liar's version.
    world.server(3).conduct = SILENT;
    world.scheduler.after(3_000_000, () -> world.server(3).conduct = SimServer.HONEST);

    assertThat(user(World.READER).read(BLOCK)).isEqualTo(ZEROS);
    assertThat(calls).anyMatch(call -> call.reply() == Reply.Refusal.UNPROVEN);
  }

  @Test
  void grantsCountOnlyForTheirOwnBlockVolumeAndStamp() {
    Map<Integer, Grant> grants = grants(BLOCK, 1, a, 0, 1, 2);
    assertThat(List.of(
            commit(0, BLOCK.at(1), stamp(1, a), grants),
            commit(0, new BlockId("other", 0), stamp(1, a), grants),
            commit(0, BLOCK, stamp(2, a), grants),
            commit(0, BLOCK, stamp(1, b), grants)))
        .containsOnly(Reply.Refusal.UNPROVEN);
    assertThat(commit(0, BLOCK, stamp(1, a), grants)).isEqualTo(Reply.DONE);
  }

  @Test
  void aServersOwnTagsDoNotPassForTheOthersAndNoGrantCountsTwice() {
    Grant own = grants(BLOCK, 1, a, 0).get(0);
    // Its tag for server I is under the very key that it checks server I's with.
    List<Grant.Shown> reflected = IntStream.range(0, 4)
        .mapToObj(server -> new Grant.Shown(server, own.nonce(), own.tags().get(server)))
        .toList();
    for (List<Grant.Shown> shown : List.of(reflected, Collections.nCopies(4, reflected.get(0)))) {
      assertThat(world.server(0).call(World.ROGUE, new Request.Commit(BLOCK, stamp(1, a), shown)))
          .isEqualTo(Reply.Refusal.UNPROVEN);
    }
  }

  @Test
  void aServerThatAnswersWithTheLargestNumberCannotUseTheNumbersUp() {
    claimCommitted(0, Decoder.NUMBER_LIMIT - 2);
    SimUser writer = user(World.WRITER);
    writer.write(BLOCK, a);
    writer.write(BLOCK, b);
    assertThat(latest(1)).isEqualTo(stamp(2, b));
    assertThat(staged()).containsOnly(0L);
  }

  @Test
  void aClientCannotSkipNumbersWithTheVouchersOfFServers() {
    long far = 1_000_000;
    Voucher.Shown liars = world.server(0).seals.voucher(BLOCK, far).show(0, 1);
    Voucher.Shown ofAnotherBlock =
        world.server(2).seals.voucher(BLOCK.at(1), far).show(2, 1);
    Request.Prepare prepare = new Request.Prepare(
        BLOCK,
        stamp(far, a),
        List.of(liars, liars, ofAnotherBlock),
        world.encode(a).payloadFor(1));
    assertThat(((Reply.Granted) world.server(1).call(World.ROGUE, prepare)).number())
        .isEqualTo(1);
  }

  @Test
  void aWriteGoesOneBeyondACommitThatOnlyOneServerHas() {
    commit(0, BLOCK, stamp(1, a), grants(BLOCK, 1, a, 0, 1, 3));
    world.server(3).conduct = SILENT;
    user(World.WRITER).write(BLOCK, b);
    assertThat(latest(2)).isEqualTo(stamp(2, b));
  }

  @Test
  void aReadOnlyClientCannotWinATieWithAnotherBlock() {
    user(World.WRITER).write(BLOCK, a);
    byte[] rival = Stream.generate(world::randomBlock)
        .filter(block -> stamp(1, block).isAfter(stamp(1, a)))
        .findFirst()
        .orElseThrow();
    List<Tag> nonces =
        List.copyOf(world.server(0).dossier(BLOCK).latest().nonces().values());
    Map<Integer, Grant> liars = Map.of(3, world.server(3).seals.grant(BLOCK, stamp(1, rival)));
    for (int server = 0; server < 3; server++) {
      Request back = new Request.WriteBack(
          BLOCK,
          stamp(1, rival),
          nonces,
          Grant.show(liars, server),
          world.encode(rival).payloadFor(server));
      assertThat(world.server(server).call(World.READER, back)).isEqualTo(Reply.Refusal.UNPROVEN);
      assertThat(prepare(World.READER, server, BLOCK, 1, rival)).isEqualTo(Reply.Refusal.READ_ONLY);
    }
  }

  @Test
  void aPreparedFragmentOutlivesCrashesAndAnyNumberOfOtherPrepares() {
    Map<Integer, Grant> grants = grants(BLOCK, 1, a, 0, 1, 2);
    for (int server = 0; server < 3; server++) {
      for (int i = 0; i < 2 * BlockServer.STAGED_PER_BLOCK; i++) {
        prepare(World.ROGUE, server, BLOCK, 2 + i, world.randomBlock());
      }
    }
    world.servers.forEach(SimServer::crash);
    world.servers.forEach(SimServer::start);
    world.shape.everyServer().forEach(server -> commit(server, BLOCK, stamp(1, a), grants));
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
    assertThat(fragments().get(0)).isEqualTo(BlockServer.STAGED_PER_BLOCK);
  }

  @Test
  void noReplyLeavesAServerBeforeWhatItPromisesIsOnDisk() {
    List<Long> survivors = new ArrayList<>();
    Receiver cutsPowerOnAReply = new Receiver() {
      @Override
      public void opened(Link link) {
        link.send(new Numbered<>(
                0,
                new Request.Prepare(
                    BLOCK, stamp(0, a), List.of(), world.encode(a).payloadFor(0)))
            .encode());
      }

      @Override
      public void received(Link link, byte[] message, Runnable done) {
        world.server(0).crash();
        world.server(0).start();
        survivors.addAll(fragments());
      }

      @Override
      public void closed(Link link) {}
    };
    world.delayMicros = () -> 0;
    world.connect(World.WRITER, cutsPowerOnAReply, 0, world.server(0).desk());
    world.scheduler.runFor(10);
    assertThat(survivors).containsExactly(1L, 0L, 0L, 0L);
    Reply.Found found = (Reply.Found) world
        .server(0)
        .call(
            World.READER, new Request.Read(BLOCK, true, Optional.of(stamp(0, a).digest())));
    assertThat(found.piece())
        .hasValueSatisfying(
            piece -> assertThat(piece.isSameAs(world.encode(a).pieceOf(0))).isTrue());
  }

  @Test
  void aClientAtItsLimitIsRefusedAndNobodyElseIs() {
    for (int server = 0; server < 3; server++) {
      for (int index = 0; index < World.STAGED_PER_CLIENT; index++) {
        grants(BLOCK.at(index), 1, a, server);
      }
    }
    SimUser rogue = user(World.ROGUE);
    assertThatThrownBy(() -> rogue.write(BLOCK, b))
        .hasMessageContaining("too many unfinished writes");
    SimUser writer = user(World.WRITER);
    writer.write(BLOCK, b);
    writer.write(BLOCK.at(1), b);
    assertThat(rogue.read(BLOCK)).isEqualTo(b);
    // Those commits have swept two of its writes away.
    rogue.write(BLOCK, a);
  }

  @Test
  void aCommitMayComeBeforeItsFragment() {
    Map<Integer, Grant> grants = grants(BLOCK, 1, a, 1, 2, 3);
    world.shape.everyServer().forEach(server -> commit(server, BLOCK, stamp(1, a), grants));
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
    grants(BLOCK, 1, a, 0);
    assertThat(fragments()).containsOnly(1L);
    assertThat(staged()).containsOnly(0L);
  }

  @Test
  void aBlockWhoseFragmentsAreAllAlikeIsRead() {
    byte[] ones = new byte[World.BLOCK_BYTES];
    Arrays.fill(ones, (byte) 1);
    user(World.WRITER).write(BLOCK, ones);
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(ones);
  }

  @Test
  void withMoreThanTheLeastMThreeWitnessesDoNotSpareAWriteBack() {
    World wide = new World(1, 1, 4);
    SimUser writer = new SimUser(wide, World.WRITER);
    for (int server = 3; server < 6; server++) {
      wide.server(server).conduct = (request, honestly) ->
          request instanceof Request.Commit ? Reply.DONE : honestly.apply(request);
    }
    writer.write(BLOCK, a);
    wide.servers.forEach(server -> server.conduct = SimServer.HONEST);
    assertThat(new SimUser(wide, World.READER).read(BLOCK)).isEqualTo(a);
    assertThat(wide.servers)
        .allMatch(server -> server.dossier(BLOCK).latest().stamp().number() == 1);
  }
}
