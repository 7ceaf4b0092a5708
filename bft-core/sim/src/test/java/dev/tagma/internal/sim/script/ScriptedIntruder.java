package dev.tagma.internal.sim.script;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import java.util.List;
import java.util.stream.Stream;

/**
 * A Byzantine replica that a test controls message by message. It stops the real replica, and uses
 * its keys. Each family of protocols has a subclass that makes that family's messages.
 */
public abstract class ScriptedIntruder extends ScriptedSender {
  protected final ScriptedCluster script;
  protected final ReplicaId id;
  protected final Keyring keyring;

  protected ScriptedIntruder(ScriptedCluster script, int index) {
    super(script.sim, stopAsFaulty(script, index));
    this.script = script;
    id = new ReplicaId(index);
    keyring = script.sim.keyring(id);
  }

  /** Sends a batch to the replicas and orders it in the next slot, as a correct primary would. */
  public abstract void propose(Batch batch, int... replicas);

  /**
   * Orders a new command for each of the space-separated names, each in a slot of its own, and then
   * runs the simulation briefly.
   */
  public void propose(String names, int... replicas) {
    Stream.of(names.split(" ", -1)).forEach(name -> propose(script.batch(name), replicas));
    script.runBriefly();
  }

  public void complain(long view, int... replicas) {
    sendBytes(
        new PeerMessage.Complained(List.of(Complaint.sign(keyring, id, view))).encode(), replicas);
  }

  public void offer(Batch batch, int... replicas) {
    sendBytes(new PeerMessage.Offer(batch).encode(), replicas);
  }

  public void send(Encodable message, int... replicas) {
    sendBytes(PeerMessage.ofProtocol(message), replicas);
  }

  /**
   * Sends the clients a copy of every reply that the replica {@code partner} has sent them, in this
   * replica's name.
   */
  public void echoReplies(int partner) {
    script
        .network
        .sent(partner + ">c", ToClient.Reply.class)
        .forEach(reply -> script.injectAtClients(id.index(), reply));
    script.runBriefly();
  }

  private static ReplicaId stopAsFaulty(ScriptedCluster script, int index) {
    script.sim.stopAsFaulty(script.sim.replica(index));
    return new ReplicaId(index);
  }
}
