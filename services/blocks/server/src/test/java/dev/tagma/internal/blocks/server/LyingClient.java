package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Payload;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Voucher;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.Scheduler;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A client that follows no rule, and has the faulty servers' keys and all that they have seen. */
final class LyingClient {
  private final World world;
  private final Scheduler chance;
  private final Loot loot;
  private final Set<Integer> liars;

  LyingClient(World world, Loot loot, Set<Integer> liars) {
    this.world = world;
    this.loot = loot;
    this.liars = liars;
    chance = world.scheduler;
  }

  /**
   * Writes fragments that may not agree, under any one number, and commits at some servers, late.
   */
  void write(BlockId block, byte[] value) {
    Set<Integer> wrong = chance
        .random()
        .ints(chance.random().nextInt(world.shape.f() + 3), 0, world.shape.quorum())
        .boxed()
        .collect(Collectors.toSet());
    Forgery forgery = Forgery.of(world, value, wrong);
    Digest digest = forgery.checksum().digest();
    world
        .coder
        .adopt(forgery.checksum(), forgery.data())
        .ifPresent(content -> loot.contents.put(digest, content));
    long highest = chance
        .pick(world.servers.stream()
            .filter(server -> !liars.contains(server.index))
            .toList())
        .dossier(block)
        .highest();
    Stamp stamp = new Stamp(
        chance.chance(0.1) ? Decoder.NUMBER_LIMIT - 1 : Math.max(1, chance.shift(highest + 1)),
        digest);
    Map<Integer, Grant> grants = liarsGrants(block, stamp);
    for (int server : world.shape.everyServer()) {
      List<Voucher.Shown> vouchers = liars.stream()
          .map(liar -> world.server(liar).seals.voucher(block, stamp.number()).show(liar, server))
          .toList();
      for (Payload payload :
          List.of(forgery.fragment(server), chance.chance(0.7) ? forgery.whole() : Payload.NONE)) {
        if (!grants.containsKey(server) && chance.chance(0.9)) {
          gather(
              World.ROGUE,
              server,
              new Request.Prepare(block, stamp, vouchers, payload),
              stamp,
              grants);
        }
      }
    }
    commit(World.ROGUE, block, stamp, grants);
  }

  /** As a read-only client, tries to have a version committed with what the liars know of it. */
  void writeBack(BlockId block) {
    Stamp stamp = loot.pick(block).stamp();
    Map<Integer, Grant> grants = liarsGrants(block, stamp);
    for (int round = 0; round < 2; round++) {
      for (int server : world.shape.everyServer()) {
        Payload payload =
            loot.contentOf(stamp).map(content -> content.payloadFor(server)).orElse(Payload.NONE);
        Request request = chance.chance(0.1)
            ? new Request.Prepare(block, stamp, List.of(), payload)
            : new Request.WriteBack(
                block,
                stamp,
                List.copyOf(loot.noncesOf(stamp).values()),
                Grant.show(grants, server),
                payload);
        gather(World.READER, server, request, stamp, grants);
      }
    }
    commit(World.READER, block, stamp, grants);
  }

  private Map<Integer, Grant> liarsGrants(BlockId block, Stamp stamp) {
    Map<Integer, Grant> grants = new TreeMap<>();
    liars.forEach(liar -> grants.put(liar, world.server(liar).seals.grant(block, stamp)));
    return grants;
  }

  private void gather(
      ClientId as, int server, Request request, Stamp stamp, Map<Integer, Grant> grants) {
    if (call(as, server, request) instanceof Reply.Granted granted
        && granted.number() == stamp.number()) {
      grants.put(server, granted.grant());
    }
  }

  private void commit(ClientId as, BlockId block, Stamp stamp, Map<Integer, Grant> grants) {
    loot.learn(new Loot.Version(block, stamp), Grant.show(grants, 0));
    double share = chance.random().nextDouble();
    for (int server : world.shape.everyServer()) {
      if (chance.chance(share)) {
        chance.after(
            chance.random().nextInt(chance.pick(List.of(1, 5_000, 500_000))),
            () -> call(as, server, new Request.Commit(block, stamp, Grant.show(grants, server))));
      }
    }
  }

  private @Nullable Reply call(ClientId as, int index, Request request) {
    SimServer server = world.server(index);
    try {
      Reply reply = server.desk() == null ? null : server.call(as, request);
      world.tap.accept(new World.Call(as, index, request, reply));
      return reply;
    } catch (Fuse.Blown cut) {
      server.crash();
      return null;
    }
  }
}
