package dev.tagma.internal.blocks.server;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Coder;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.sim.Scheduler;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A block store in the simulator: the real servers and clients, with one source of chance. */
final class World {
  static final String VOLUME = "disk";
  static final int BLOCK_BYTES = 64;
  static final int BLOCKS = 4096;
  static final int STAGED_PER_CLIENT = 300;
  static final BlockId BLOCK = new BlockId(VOLUME, 0);

  static final ClientId ADMIN = new ClientId("admin");
  static final ClientId WRITER = new ClientId("writer");
  static final ClientId READER = new ClientId("reader");
  static final ClientId ROGUE = new ClientId("rogue");

  /** A request that a server has taken, and its reply if it gave one. */
  record Call(
      ClientId client,
      int server,
      Request request,
      @Nullable Reply reply) {}

  final Scheduler scheduler;
  final Clock clock;
  final Shape shape;
  final Coder coder;
  final BlockServer.Rules rules;
  final List<SimServer> servers;
  LongSupplier delayMicros;
  Consumer<Call> tap = call -> {};

  /** How many times too fast the servers' clocks run, from their next start on. */
  long serverClockRate = 1;

  private final List<SimLink> links = new ArrayList<>();

  World(long seed, int f, int m) {
    scheduler = new Scheduler(seed);
    clock = scheduler.clock(() -> 0);
    shape = new Shape(f, m, BLOCK_BYTES);
    coder = new Coder(shape);
    long size = (long) BLOCKS * BLOCK_BYTES;
    rules = new BlockServer.Rules(
        shape,
        new Catalogue(Map.of(VOLUME, size, "other", size), BLOCK_BYTES),
        Map.of(
            ADMIN,
            Caller.Role.ADMIN,
            WRITER,
            Caller.Role.READ_WRITE,
            ROGUE,
            Caller.Role.READ_WRITE,
            READER,
            Caller.Role.READ_ONLY),
        STAGED_PER_CLIENT);
    delayMicros = () -> 100 + scheduler.random().nextInt(900);
    servers =
        shape.everyServer().stream().map(index -> new SimServer(this, index)).toList();
  }

  SimServer server(int index) {
    return servers.get(index);
  }

  byte[] randomBytes(int length) {
    byte[] bytes = new byte[length];
    scheduler.random().nextBytes(bytes);
    return bytes;
  }

  byte[] randomBlock() {
    return randomBytes(BLOCK_BYTES);
  }

  Content encode(byte[] block) {
    return coder.encode(block).orElseThrow();
  }

  SimLink connect(ClientId client, Receiver caller, int server, Desk desk) {
    SimLink link = new SimLink(this, client, caller, server, desk);
    links.add(link);
    link.open();
    return link;
  }

  /** Makes some of the links slow for as long as they last, and the others quick. */
  void slowDown(double share) {
    links.forEach(link -> link.lagMicros = scheduler.chance(share) ? 400_000 : 0);
  }

  void disconnect(Predicate<SimLink> which) {
    links.stream().filter(which).forEach(SimLink::close);
    links.removeIf(link -> !link.isOpen());
  }
}
