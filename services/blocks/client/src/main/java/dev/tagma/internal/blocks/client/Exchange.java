package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Coder;
import dev.tagma.internal.blocks.Numbered;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/** A client's links to the servers, its errands, and the requests that have no reply yet. */
public final class Exchange implements Receiver {
  public static final long TICK_MILLIS = 20;

  private static final long RESEND_MILLIS = 2_000;

  final Shape shape;
  final Coder coder;
  final Clock clock;
  final Standing standing;
  final long timeoutMillis;

  private final Warnings warnings;
  private final long createdAt;
  private final Map<Integer, Link> links = new TreeMap<>();
  private final Map<Integer, String> whyUnreachable = new HashMap<>();
  private final Set<Errand<?>> errands = new LinkedHashSet<>();
  private final Map<Long, Question> questions = new LinkedHashMap<>();
  private long nextId;
  private boolean closed;

  /** A request that has no reply yet. */
  final class Question {
    final int server;
    final Request request;
    final long askedAt = clock.elapsedMillis();
    private final long id = nextId++;
    private final Consumer<Reply> then;
    private long resendAt = askedAt + RESEND_MILLIS;

    Question(int server, Request request, Consumer<Reply> then) {
      this.server = server;
      this.request = request;
      this.then = then;
    }

    void ask() {
      questions.put(id, this);
      send();
    }

    void withdraw() {
      questions.remove(id);
    }

    private void send() {
      Link link = links.get(server);
      if (link != null) {
        link.send(new Numbered<>(id, request).encode());
      }
    }
  }

  public Exchange(Shape shape, Clock clock, long timeoutMillis) {
    this.shape = shape;
    this.clock = clock;
    this.timeoutMillis = timeoutMillis;
    coder = new Coder(shape);
    standing = new Standing(shape, clock);
    warnings = new Warnings(Exchange.class, clock);
    createdAt = clock.elapsedMillis();
  }

  @Override
  public void opened(Link link) {
    int server = index(link);
    links.put(server, link);
    whyUnreachable.remove(server);
    questions.values().stream().filter(each -> each.server == server).forEach(Question::send);
    tick();
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    Numbered<Reply> reply;
    try {
      reply = Numbered.decode(message, in -> Reply.read(in, shape));
    } catch (MalformedException e) {
      standing.wasWrong(index(link));
      link.reject(String.valueOf(e.getMessage()));
      return;
    }
    Question question = questions.get(reply.id());
    if (question != null && question.server == index(link)) {
      question.withdraw();
      question.then.accept(reply.message());
    }
  }

  @Override
  public void closed(Link link) {
    if (links.remove(index(link), link)) {
      List.copyOf(errands).forEach(errand -> errand.lost(index(link)));
    }
  }

  /** Notes why there is no link to a server. */
  public void cannotReach(int server, String reason) {
    whyUnreachable.put(server, reason);
  }

  /** To be called every {@link #TICK_MILLIS}. */
  public void tick() {
    List.copyOf(errands).forEach(Errand::tick);
    long now = clock.elapsedMillis();
    for (Question question : questions.values()) {
      // A link drops what it has no room for.
      if (now >= question.resendAt) {
        question.resendAt = 2 * now - question.askedAt;
        question.send();
      }
    }
  }

  /** Fails every errand, those that are yet to come too. */
  public void close() {
    closed = true;
    tick();
  }

  boolean isClosed() {
    return closed;
  }

  void add(Errand<?> errand) {
    errands.add(errand);
  }

  void remove(Errand<?> errand) {
    errands.remove(errand);
  }

  /** Returns whether each server was tried, or has had so long to connect. */
  boolean hasSettled(long graceMillis) {
    return links.size() + whyUnreachable.size() >= shape.servers()
        || clock.elapsedMillis() >= createdAt + graceMillis;
  }

  Set<Integer> connected() {
    return links.keySet();
  }

  String whySilent(int server) {
    return links.containsKey(server)
        ? "it does not answer"
        : whyUnreachable.getOrDefault(server, "it is not connected");
  }

  /** Notes something that no correct server with a sound disk does. */
  void blame(int server, String deed) {
    standing.wasWrong(server);
    warnings.warn("server " + server + " " + deed);
  }

  private static int index(Link link) {
    return ((ServerId) link.peer()).index();
  }
}
