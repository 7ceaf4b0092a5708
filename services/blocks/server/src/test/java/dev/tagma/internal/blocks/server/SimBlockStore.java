package dev.tagma.internal.blocks.server;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.coding.BlockCoder;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A block store in the simulator. It runs the real server and client code, and one seeded scheduler
 * decides all timing and randomness.
 */
final class SimBlockStore {
  static final String VOLUME = "disk";
  static final int BLOCK_BYTES = 64;
  static final int BLOCKS = 4096;
  static final int STAGED_PER_CLIENT = 300;
  static final BlockId BLOCK = new BlockId(VOLUME, 0);

  static final ClientId ADMIN = new ClientId("admin");
  static final ClientId WRITER = new ClientId("writer");
  static final ClientId READER = new ClientId("reader");
  static final ClientId BYZANTINE = new ClientId("rogue");

  /** A request that a server has received, and its reply, or null if it gave none. */
  record Call(
      ClientId client,
      int server,
      BlockRequest request,
      @Nullable BlockReply reply) {}

  final Scheduler scheduler;
  final Clock clock;
  final CodeParameters codeParams;
  final BlockCoder coder;
  final BlockServer.Settings settings;
  final List<SimBlockServer> servers;
  LongSupplier delayMicros;
  Consumer<Call> onCall = call -> {};

  /**
   * The factor by which the servers' clocks run too fast. A change takes effect at each server's
   * next start.
   */
  long serverClockRate = 1;

  private final List<SimBlockLink> links = new ArrayList<>();

  SimBlockStore(long seed, int f, int m) {
    scheduler = new Scheduler(seed);
    clock = scheduler.clock(() -> 0);
    codeParams = new CodeParameters(f, m, BLOCK_BYTES);
    coder = new BlockCoder(codeParams);
    long size = (long) BLOCKS * BLOCK_BYTES;
    settings = new BlockServer.Settings(
        codeParams,
        new VolumeCatalogue(Map.of(VOLUME, size, "other", size), BLOCK_BYTES),
        Map.of(
            ADMIN,
            Caller.Role.ADMIN,
            WRITER,
            Caller.Role.READ_WRITE,
            BYZANTINE,
            Caller.Role.READ_WRITE,
            READER,
            Caller.Role.READ_ONLY),
        STAGED_PER_CLIENT);
    delayMicros = () -> 100 + scheduler.random().nextInt(900);
    servers = codeParams.everyServer().stream()
        .map(index -> new SimBlockServer(this, index))
        .toList();
  }

  SimBlockServer server(int index) {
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

  EncodedBlock encode(byte[] block) {
    return coder.encode(block).orElseThrow();
  }

  SimBlockLink connect(ClientId client, Receiver caller, int server, GroupCommitHandler handler) {
    SimBlockLink link = new SimBlockLink(this, client, caller, server, handler);
    links.add(link);
    link.open();
    return link;
  }

  /**
   * Gives each link an extra delay of 400 ms with the given probability, and removes the extra
   * delay from the other links.
   */
  void slowDown(double probability) {
    links.forEach(link -> link.lagMicros = scheduler.chance(probability) ? 400_000 : 0);
  }

  void disconnect(Predicate<SimBlockLink> which) {
    links.stream().filter(which).forEach(SimBlockLink::close);
    links.removeIf(link -> !link.isOpen());
  }
}
