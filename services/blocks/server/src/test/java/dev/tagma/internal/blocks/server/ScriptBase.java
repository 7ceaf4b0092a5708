package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import dev.tagma.internal.cluster.ClientId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiFunction;

/** A store with f=1 and m=2, and the steps that scripts take by hand. */
abstract class ScriptBase {
  static final BlockId BLOCK = World.BLOCK;
  static final byte[] ZEROS = new byte[World.BLOCK_BYTES];
  static final SimServer.Conduct SILENT = (request, honestly) -> null;

  final World world = new World(1, 1, 2);
  final byte[] a = world.randomBlock();
  final byte[] b = world.randomBlock();
  final List<World.Call> calls = new ArrayList<>();

  ScriptBase() {
    world.tap = calls::add;
  }

  SimUser user(ClientId id) {
    return new SimUser(world, id);
  }

  Stamp stamp(long number, byte[] block) {
    return new Stamp(number, world.encode(block).digest());
  }

  Stamp latest(int server) {
    return world.server(server).dossier(BLOCK).latest().stamp();
  }

  Reply prepare(ClientId client, int server, BlockId block, long number, byte[] bytes) {
    return world
        .server(server)
        .call(
            client,
            new Request.Prepare(
                block, stamp(number, bytes), List.of(), world.encode(bytes).payloadFor(server)));
  }

  /** Prepares at some servers, which must grant that very number. */
  Map<Integer, Grant> grants(BlockId block, long number, byte[] bytes, int... servers) {
    Map<Integer, Grant> grants = new TreeMap<>();
    for (int server : servers) {
      Reply.Granted granted = (Reply.Granted) prepare(World.ROGUE, server, block, number, bytes);
      assertThat(granted.number()).isEqualTo(number);
      grants.put(server, granted.grant());
    }
    return grants;
  }

  Reply commit(int server, BlockId block, Stamp stamp, Map<Integer, Grant> grants) {
    return world
        .server(server)
        .call(World.ROGUE, new Request.Commit(block, stamp, Grant.show(grants, server)));
  }

  /** Returns the requests of one kind that servers have taken over links. */
  <R extends Request> List<R> sent(Class<R> kind) {
    return calls.stream()
        .map(World.Call::request)
        .filter(kind::isInstance)
        .map(kind::cast)
        .toList();
  }

  List<Long> fragments() {
    return world.servers.stream().map(server -> server.condition().fragments()).toList();
  }

  List<Long> staged() {
    return world.servers.stream().map(server -> server.condition().staged()).toList();
  }

  /** Has a server change each grant that it gives. */
  void alterGrants(int server, BiFunction<Request.OfBlock, Reply.Granted, Reply> change) {
    world.server(server).conduct = (request, honestly) -> {
      Reply reply = honestly.apply(request);
      return reply instanceof Reply.Granted granted
          ? change.apply((Request.OfBlock) request, granted)
          : reply;
    };
  }

  /** Has a server say that it has committed a number, and grant the next. */
  void claimCommitted(int server, long number) {
    Seals seals = world.server(server).seals;
    alterGrants(
        server,
        (request, real) -> new Reply.Granted(
            number + 1, real.grant(), number, number, seals.voucher(request.block(), number + 1)));
  }

  /** Has a server give grants that one other cannot use. */
  void spoilTags(int server, int victim) {
    alterGrants(server, (request, real) -> {
      List<Tag> tags = new ArrayList<>(real.grant().tags());
      tags.set(victim, new Tag(0, 0));
      return new Reply.Granted(
          real.number(),
          new Grant(real.grant().nonce(), tags),
          real.committed(),
          real.rival(),
          real.voucher());
    });
  }

  /** Has a server answer each read with a version of its choice. */
  void report(int server, Stamp stamp, byte[] bytes, Map<Integer, Tag> nonces) {
    world.server(server).conduct = (request, honestly) -> request instanceof Request.Read
        ? new Reply.Found(
            new Commitment(stamp, nonces),
            false,
            false,
            Optional.of(world.encode(bytes).pieceOf(server)))
        : honestly.apply(request);
  }
}
