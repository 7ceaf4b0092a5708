package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Voucher;
import dev.tagma.internal.blocks.client.Repair;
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

class BlockProtocolTest extends ScriptBase {
  @Test
  void aWriteTakesTwoRoundsAndSendsOneFragmentEachToAQuorum() {
    user(World.WRITER).write(BLOCK, a);
    assertThat(sent(Request.Prepare.class))
        .hasSize(3)
        .allMatch(prepare -> prepare.payload() instanceof Payload.Fragment);
    assertThat(calls).hasSize(3 + 4);
    assertThat(fragments()).containsExactly(1L, 1L, 1L, 0L);
  }

  @Test
  void aReadTakesOneRoundAndMFragmentsAlsoWithAServerDown() {
    user(World.WRITER).write(BLOCK, a);
    for (int down : List.of(3, 0)) {
      world.servers.forEach(SimServer::start);
      world.server(down).crash();
      calls.clear();
      assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
      assertThat(calls).hasSize(3);
      assertThat(sent(Request.Read.class)).filteredOn(Request.Read::withPiece).hasSize(2);
    }
  }

  @Test
  void theSpareServerGetsTheWholeBlockAndCanStandInForAnother() {
    world.server(0).crash();
    user(World.WRITER).write(BLOCK, a);
    assertThat(sent(Request.Prepare.class))
        .filteredOn(prepare -> prepare.payload() instanceof Payload.Whole)
        .hasSize(1);
    world.server(0).start();
    world.server(1).crash();
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void aSilentServerIsSoonPassedOver() {
    world.server(0).conduct = SILENT;
    SimUser writer = user(World.WRITER);
    for (int i = 0; i < 500; i++) {
      writer.write(BLOCK, world.randomBlock());
    }
    assertThat(calls)
        .filteredOn(call -> call.server() == 0 && call.request() instanceof Request.Prepare)
        .hasSizeBetween(1, 6);
  }

  @Test
  void inconsistentFragmentsAreRefusedAndEveryReaderGetsOneBlock() {
    Forgery forgery = Forgery.of(world, a, Set.of(2));
    Stamp stamp = new Stamp(1, forgery.checksum().digest());
    Map<Integer, Grant> grants = new TreeMap<>();
    assertThat(world
            .server(2)
            .call(World.ROGUE, new Request.Prepare(BLOCK, stamp, List.of(), forgery.fragment(2))))
        .isEqualTo(Reply.Refusal.INCONSISTENT);
    for (int server = 0; server < 3; server++) {
      grants.put(
          server,
          ((Reply.Granted) world
                  .server(server)
                  .call(World.ROGUE, new Request.Prepare(BLOCK, stamp, List.of(), forgery.whole())))
              .grant());
    }
    world.shape.everyServer().forEach(server -> commit(server, BLOCK, stamp, grants));
    for (SimServer down : world.servers) {
      down.crash();
      assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
      down.start();
    }
  }

  @Test
  void aWholeBlockWithFewerThanMFittingFragmentsIsRefusedAndSoIsAnotherDigests() {
    Forgery forgery = Forgery.of(world, a, Set.of(1, 2));
    assertThat(List.of(
            new Request.Prepare(
                BLOCK, new Stamp(0, forgery.checksum().digest()), List.of(), forgery.whole()),
            new Request.Prepare(BLOCK, stamp(0, b), List.of(), world.encode(a).payloadFor(0))))
        .allMatch(
            prepare -> world.server(0).call(World.ROGUE, prepare) == Reply.Refusal.INCONSISTENT);
    assertThat(fragments()).containsOnly(0L);
  }

  @Test
  void aWriteThatWasAcknowledgedIsNotUndoneByOneThatWasAbandonedBefore() {
    byte[] greater = stamp(1, a).isAfter(stamp(1, b)) ? a : b;
    byte[] lesser = stamp(1, a).isAfter(stamp(1, b)) ? b : a;
    Map<Integer, Grant> grants = grants(BLOCK, 1, greater, 0, 1, 2);
    user(World.WRITER).write(BLOCK, lesser);
    world.shape.everyServer().forEach(server -> commit(server, BLOCK, stamp(1, greater), grants));
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(lesser);
  }

  @Test
  void aLiarWhoReportsEverNewerVersionsDoesNotStarveARead() {
    user(World.WRITER).write(BLOCK, a);
    world.server(0).conduct = (request, honestly) -> new Reply.Found(
        new Commitment(stamp(world.scheduler.micros(), world.randomBlock()), Map.of()),
        false,
        false,
        Optional.empty());
    world.delayMicros = () -> 500;
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void aLiarWhoseGrantsOneServerCannotUseLeavesNothingStagedThere() {
    spoilTags(1, 2);
    SimUser writer = user(World.WRITER);
    for (int index = 0; index < 20; index++) {
      writer.write(BLOCK.at(index), a);
    }
    world.scheduler.runFor(10);
    assertThat(staged()).containsOnly(0L);
  }

  @Test
  void aServerThatIsFarBehindCatchesUpInOneRoundWhateverALiarSays() {
    SimUser writer = user(World.WRITER);
    world.server(1).crash();
    for (int i = 0; i < 100; i++) {
      writer.write(BLOCK, world.randomBlock());
    }
    world.server(1).start();
    claimCommitted(0, 0);
    calls.clear();
    user(World.WRITER).write(BLOCK, a);
    assertThat(latest(1)).isEqualTo(stamp(101, a));
    assertThat(calls)
        .filteredOn(call -> call.server() == 1 && call.request() instanceof Request.Prepare)
        .hasSize(2);
  }

  @Test
  void aWriteBacksDownFromANumberThatOnlyALiarAndOneServerHaveReached() {
    for (int number = 1; number <= 5_000; number++) {
      grants(BLOCK, number, b, 1);
    }
    alterGrants(
        0,
        (request, real) -> new Reply.Granted(
            5_001, real.grant(), 5_000, 5_000, new Voucher(5_001, real.voucher().tags())));
    user(World.WRITER).write(BLOCK, a);
    assertThat(latest(2).number()).isLessThan(20);
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(a);
  }

  @Test
  void withoutAQuorumCallsFailWithinATimeoutOrTwoNameTheServersAndStageNothing() {
    world.server(0).crash();
    world.server(2).crash();
    SimUser writer = user(World.WRITER);
    assertThatThrownBy(() -> writer.write(0, world.randomBytes(1000 * World.BLOCK_BYTES)))
        .hasMessageContaining(
            "of volume 'disk': too few servers served it within 30.0 s; server 0: it is down; server 2: it is down");
    assertThat(world.scheduler.millis()).isLessThan(2 * SimUser.TIMEOUT_MILLIS + 1_000);
    assertThat(staged()).containsOnly(0L);
  }

  @Test
  void aClientThatMayNotWriteOrNamesNoBlockIsToldAtOnce() {
    assertThatThrownBy(() -> user(World.READER).write(BLOCK, a))
        .hasMessageContaining("this client is read-only");
    assertThatThrownBy(() -> user(World.READER).read(BLOCK.at(World.BLOCKS)))
        .hasMessageContaining("no such volume, or a smaller one");
    assertThat(world.scheduler.millis()).isLessThan(100);
  }

  @Test
  void rangesOfAnyAlignmentBehaveLikeAnArrayAlsoWhenTheyShareBlocks() {
    SimUser user = user(World.WRITER);
    SplittableRandom random = world.scheduler.random();
    byte[] model = new byte[40 * World.BLOCK_BYTES];
    for (int round = 0; round < 100; round++) {
      int[] cuts = random.ints(12, 0, model.length).sorted().toArray();
      int[] left = {0};
      for (int i = 0; i + 1 < cuts.length; i += 1 + random.nextInt(2)) {
        boolean zeros = random.nextInt(3) == 0;
        byte[] bytes =
            zeros ? new byte[cuts[i + 1] - cuts[i]] : world.randomBytes(cuts[i + 1] - cuts[i]);
        System.arraycopy(bytes, 0, model, cuts[i], bytes.length);
        left[0]++;
        if (zeros) {
          user.volumes.zero(World.VOLUME, cuts[i], bytes.length, () -> left[0]--, why -> {});
        } else {
          user.volumes.write(World.VOLUME, cuts[i], bytes, () -> left[0]--, why -> {});
        }
      }
      assertThat(world.scheduler.runUntil(() -> left[0] == 0, 1_000)).isTrue();
      assertThat(user.read(cuts[0], model.length - cuts[0]))
          .isEqualTo(Arrays.copyOfRange(model, cuts[0], model.length));
    }
  }

  @Test
  void aTrimFreesFragmentsAcrossPagesAndTouchesNoBlockThatWasNeverWrittenWhateverALiarLists() {
    SimUser writer = user(World.WRITER);
    writer.write(0, world.randomBytes(1_500 * World.BLOCK_BYTES));
    world.server(0).conduct = (request, honestly) -> request instanceof Request.Survey survey
        ? new Reply.Surveyed(LongStream.range(0, Reply.Surveyed.PAGE)
            .map(i -> survey.block().index() + i)
            .boxed()
            .toList())
        : honestly.apply(request);
    writer.zero(World.BLOCK_BYTES, (World.BLOCKS - 1L) * World.BLOCK_BYTES);
    assertThat(fragments()).containsExactly(1L, 1L, 1L, 0L);
    assertThat(world.server(1).condition().blocks()).isEqualTo(1_500);
  }

  @Test
  void overwritesTakeNoMoreDiskAlsoAcrossRestarts() {
    SimUser writer = user(World.WRITER);
    writer.write(BLOCK, a);
    writer.write(BLOCK, b);
    long size = world.server(0).file.size();
    for (int i = 0; i < 20; i++) {
      world.servers.forEach(SimServer::crash);
      world.servers.forEach(SimServer::start);
      world.scheduler.runFor(100);
      writer.write(BLOCK, world.randomBlock());
      writer.write(BLOCK, world.randomBlock());
    }
    assertThat(world.server(0).file.size()).isEqualTo(size);
  }

  @Test
  void noChangeToARequestsBytesDoesMoreThanHaveItRefusedOrRejected() {
    world.server(0).crash();
    SimUser writer = user(World.WRITER);
    writer.write(BLOCK, a);
    world.server(0).start();
    user(World.ADMIN).repair(Repair.Mode.MEND);
    SplittableRandom random = world.scheduler.random();
    int rejected = 0;
    for (int i = 0; i < 20_000; i++) {
      World.Call call = world.scheduler.pick(calls);
      byte[] bytes = (i % 2 == 0 ? call.request() : call.reply()).encode();
      bytes = Arrays.copyOf(bytes, Math.max(1, bytes.length - random.nextInt(8) / 7));
      bytes[random.nextInt(Math.min(bytes.length, 1 + random.nextInt(200)))] =
          (byte) random.nextInt();
      try {
        if (i % 2 == 0) {
          world
              .server(call.server())
              .call(World.READER, Decoder.decode(bytes, in -> Request.read(in, world.shape)));
        } else {
          assertThat(Decoder.decode(bytes, in -> Reply.read(in, world.shape)).encode())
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
