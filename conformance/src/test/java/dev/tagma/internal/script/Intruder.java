package dev.tagma.internal.script;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.PeerMessage;
import java.util.List;
import java.util.stream.Stream;

/** A replica that a script has taken over, with its keys. */
public abstract class Intruder extends Actor {
  protected final Script script;
  protected final ReplicaId id;
  protected final Keyring keyring;

  protected Intruder(Script script, int index) {
    super(script.sim, writeOff(script, index));
    this.script = script;
    id = new ReplicaId(index);
    keyring = script.sim.keyring(id);
  }

  /** Sends a batch and gives it the next slot, as a correct primary would. */
  public abstract void propose(Batch batch, int... replicas);

  /** Proposes commands with these names, each in a slot of its own, and lets that take effect. */
  public void propose(String names, int... replicas) {
    Stream.of(names.split(" ", -1)).forEach(name -> propose(script.batch(name), replicas));
    script.settle();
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

  /** Tells the clients all that another replica has told them. */
  public void echoReplies(int partner) {
    script
        .wires
        .sent(partner + ">c", ToClient.Reply.class)
        .forEach(reply -> script.tellClients(id.index(), reply));
    script.settle();
  }

  private static ReplicaId writeOff(Script script, int index) {
    script.sim.writeOff(script.sim.replica(index));
    return new ReplicaId(index);
  }
}
