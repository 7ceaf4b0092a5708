package dev.tagma.internal.sim.byzantine;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.workload.Workload;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * A Byzantine client with valid keys. It sends replicas different operations under one number,
 * skips numbers, sends to only some replicas, and falsely claims to have sent to all. It also
 * resends old envelopes, even in a later epoch, forges signatures, and submits admin commands. Its
 * MACs are good for only some replicas, and may come with a bad signature.
 */
public final class ByzantineClient extends ScriptedPeer {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Workload workload;

  private final List<Envelope> sent = new ArrayList<>();
  private final Map<Principal, MacKey> keys = new HashMap<>();
  private SessionId session = new SessionId(1, 0);
  private long nextNumber;

  public ByzantineClient(Simulation sim, Workload workload) {
    this.sim = sim;
    this.workload = workload;
    scheduler = sim.scheduler();
  }

  @Override
  public void opened(Link link) {
    super.opened(link);
    link.send(new ToReplica.Attach(session, false).encode());
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    if (Decoder.decode(message, ToClient::read) instanceof ToClient.Key key) {
      keys.put(link.peer(), new MacKey(key.secret()));
    }
    permit.release();
  }

  /** Performs one random action, which may be a valid call. */
  public void act() {
    Keyring keyring = sim.keyring(SimKeys.FAULTY_CLIENT);
    switch (scheduler.random().nextInt(12)) {
      case 0 -> {
        session = new SessionId(
            scheduler.chance(0.8) ? 1 : 1_000_000, scheduler.random().nextLong());
        nextNumber = 0;
      }
      case 1 ->
        List.of(commandEnvelope(nextNumber), commandEnvelope(nextNumber++))
            .forEach(this::sendToSome);
      case 2 -> sendToSome(commandEnvelope(nextNumber + 2));
      case 3 -> sendToSome(sent.isEmpty() ? commandEnvelope(nextNumber++) : scheduler.pick(sent));
      case 4 -> sendForgedCommand(keyring);
      case 5 ->
        sendToSome(() -> new ToReplica.AskReply(
            session, nextNumber, sim.executed(0) + scheduler.random().nextInt(3), true));
      case 6 -> sendToSome(sign(nextNumber++, selfPromotion(), keyring));
      // This command was issued, so it may take effect on its MACs alone.
      case 7 ->
        sendToPrimary(
            sign(nextNumber++, workload.newCommand(scheduler), sim.keyring(SimKeys.READER)), 0.9);
      case 8 ->
        IntStream.range(0, 4).forEach(i -> sendToPrimary(commandEnvelope(nextNumber++), i % 2));
      default -> sendToSome(commandEnvelope(nextNumber++));
    }
  }

  /** Returns an admin command that would make this client an admin. The replicas must refuse it. */
  private Operation selfPromotion() {
    ClusterConfig cluster = sim.cluster();
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.putClient(new ClusterConfig.Client(
        SimKeys.FAULTY_CLIENT,
        Caller.Role.ADMIN,
        requireNonNull(cluster.keysOf(SimKeys.FAULTY_CLIENT))));
    return new AdminCommand.Reconfigure(builder.buildChange(), Integer.MAX_VALUE).toOperation();
  }

  private Envelope commandEnvelope(long first) {
    return sign(first, workload.newCommand(scheduler), sim.keyring(SimKeys.FAULTY_CLIENT));
  }

  private Envelope sign(long first, Operation operation, Keyring signer) {
    Envelope.Header header = new Envelope.Header(
        SimKeys.FAULTY_CLIENT,
        session,
        first,
        scheduler.chance(0.8) ? first : 0,
        scheduler.chance(0.2));
    Envelope envelope = Envelope.sign(header, List.of(operation), signer);
    sent.add(envelope);
    return envelope;
  }

  /**
   * Sends a command that was never issued, so the oracle fails the run if it is executed. It is
   * either in another client's name, with this client's good MACs, or in its own name with a bad
   * signature.
   */
  private void sendForgedCommand(Keyring keyring) {
    Operation forged = LinearizabilityOracle.forgedCommand();
    if (scheduler.chance(0.5)) {
      Envelope.Header header = new Envelope.Header(SimKeys.WRITERS.get(0), session, 0, 0);
      sendToPrimary(Envelope.sign(header, List.of(forged), keyring), 1);
    } else {
      sendToSome(sign(nextNumber, forged, sim.keyring(SimKeys.READER)));
    }
  }

  private void sendToSome(Envelope envelope) {
    // A primary vouches for what a client submits in its own name, and one Byzantine backup can
    // complete the certificate. So a forged command goes only where its signature decides.
    boolean isForged = envelope.operations().contains(LinearizabilityOracle.forgedCommand());
    sendToSome(() -> isForged || scheduler.chance(0.2)
        ? new ToReplica.SubmitToAll(envelope)
        : new ToReplica.Submit(scheduler.chance(0.3), envelope, macs(envelope, 0.7)));
  }

  private void sendToPrimary(Envelope envelope, double goodMacChance) {
    sendTo(
        sim.cluster().primary(sim.highestView()),
        new ToReplica.Submit(false, envelope, macs(envelope, goodMacChance)).encode());
  }

  /** Returns a MAC for each replica, which is good with the given probability. */
  private Bytes macs(Envelope envelope, double goodChance) {
    Encoder macs = new Encoder();
    for (ReplicaId replica : sim.cluster().replicas()) {
      MacKey key = keys.get(replica);
      macs.raw(
          key != null && scheduler.chance(goodChance)
              ? key.mac(MacKey.Purpose.ENVELOPE, envelope.digest())
              : Bytes.of(new byte[MacKey.MAC_BYTES]));
    }
    return macs.toBytes();
  }

  private void sendToSome(Supplier<ToReplica> message) {
    for (ReplicaId replica : sim.cluster().replicas()) {
      if (scheduler.chance(0.5)) {
        sendTo(replica, message.get().encode());
      }
    }
  }
}
