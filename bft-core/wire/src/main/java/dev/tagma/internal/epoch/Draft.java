package dev.tagma.internal.epoch;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Budget;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The next epoch's configuration, while an admin puts it together. */
public final class Draft {
  private final Cluster old;
  private final Map<ReplicaId, Address> addresses = new HashMap<>();
  private final Map<ReplicaId, PublicKeys> keys = new HashMap<>();
  private final Map<ReplicaId, UsigPin> pins = new HashMap<>();
  private final Map<ClientId, Cluster.Client> clients;
  private ProtocolKind protocol;
  private int f;
  private int witnesses;
  private ServiceSpec service;
  private UsigForm form;
  private ExecutionRules rules;
  private ReplicaId firstPrimary;

  /** Makes one that changes nothing yet. */
  public Draft(Cluster old) {
    this.old = old;
    protocol = old.protocol();
    f = old.f();
    witnesses = old.witnesses();
    service = old.service();
    form = old.usigForm();
    rules = old.rules();
    firstPrimary = old.firstPrimary();
    clients = new HashMap<>(old.clients());
    for (Cluster.Member member : old.members()) {
      seat(member.id(), member.address(), member.keys());
      pin(member.id(), member.usig());
    }
  }

  public Cluster old() {
    return old;
  }

  public ProtocolKind protocol() {
    return protocol;
  }

  public List<ReplicaId> replicas() {
    return IntStream.range(0, protocol.replicas(f)).mapToObj(ReplicaId::new).toList();
  }

  /** Returns whether the protocol keeps streams on its counters, and the old one did not. */
  public boolean beginsStreams() {
    return protocol.needsUsig() && !old.protocol().needsUsig();
  }

  /** Sets the number of replicas too. Those with the highest ids come or go. */
  public void reshape(ProtocolKind newProtocol, int newF, int newWitnesses) {
    witnesses = newProtocol.checkWitnesses(newF, newWitnesses);
    protocol = newProtocol;
    f = newF;
  }

  public void run(ServiceSpec newService) {
    service = newService;
  }

  /** Raises the execution version to this release's, if it is lower. */
  public void upgrade() {
    rules = rules.isUpgradeDue() ? ExecutionRules.LATEST : rules;
  }

  public void setBudget(Budget budget) {
    ConfigException.require(
        !rules.isUpgradeDue(),
        "budgets need execution version " + ExecutionRules.LATEST_VERSION
            + "; run 'tagma admin upgrade' first");
    rules = new ExecutionRules(rules.version(), budget);
  }

  /** Names the primary of view 0. Replica 0 takes its place if the next epoch cannot name it. */
  public void setFirstPrimary(ReplicaId replica) {
    firstPrimary = replica;
  }

  /**
   * Names the first fit executor of the next epoch, counting in cyclic order from the old epoch's
   * primary of a view. If none is fit, the first primary stays.
   */
  public void setFirstPrimary(long oldView, Predicate<ReplicaId> fit) {
    LongStream.range(0, old.size())
        .mapToObj(step -> old.primary(oldView + step))
        .filter(fit.and(replica -> replica.index() < replicas().size() - witnesses))
        .findFirst()
        .ifPresent(this::setFirstPrimary);
  }

  public Optional<Address> address(ReplicaId replica) {
    return Optional.ofNullable(addresses.get(replica));
  }

  public void seat(ReplicaId replica, Address address, PublicKeys newKeys) {
    addresses.put(replica, address);
    keys.put(replica, newKeys);
  }

  public void pin(ReplicaId replica, UsigPin pin) {
    pins.put(replica, pin);
  }

  /** Adds a client, or gives one other keys or another role. */
  public void admit(Cluster.Client client) {
    clients.put(client.id(), client);
  }

  public void revoke(ClientId client) {
    clients.remove(client);
  }

  /**
   * Sets the counters' form, and returns the replicas that must be given new counters if some are.
   * A stream cannot begin on a counter that recoveries have advanced, since no log holds those
   * values. Nor can a shared key be given to one more.
   */
  public List<ReplicaId> renewCounters(Collection<ReplicaId> wanted, UsigForm newForm) {
    List<ReplicaId> some = replicas().stream()
        .filter(replica -> wanted.contains(replica) || replica.index() >= old.size())
        .toList();
    form = newForm;
    boolean all =
        beginsStreams() || form != old.usigForm() || (form == UsigForm.HMAC && !some.isEmpty());
    return all ? replicas() : some;
  }

  /** Returns the configuration, once each new replica has its seat and its pin. */
  public Cluster next() {
    List<Cluster.Member> members = replicas().stream()
        .map(id -> new Cluster.Member(
            id,
            requireNonNull(addresses.get(id)),
            requireNonNull(keys.get(id)),
            requireNonNull(pins.get(id))))
        .toList();
    return new Cluster(
        old.id(),
        old.epoch() + 1,
        protocol,
        f,
        witnesses,
        service,
        form,
        old.cadence(),
        members,
        clients,
        rules,
        rules.namesFirstPrimary() && firstPrimary.index() < members.size()
            ? firstPrimary
            : new ReplicaId(0),
        Optional.empty());
  }

  /**
   * Returns the change, whose streams all begin at 0.
   *
   * @throws dev.tagma.internal.yaml.ConfigException if the replicas would refuse it
   */
  public Change change() {
    Change.checkDistinct(next());
    Change change = Change.between(old, next());
    change.applyTo(old);
    return change;
  }
}
