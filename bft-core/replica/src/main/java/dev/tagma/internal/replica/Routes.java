package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import java.util.HashMap;
import java.util.Map;

/** Which connection each session's replies go to. A connection has one session at a time. */
final class Routes implements StateMachine.Replies {
  private record Session(Principal client, SessionId id) {}

  private final Map<Session, Link> links = new HashMap<>();
  private final Map<Link, Session> sessions = new HashMap<>();

  void attach(Link link, SessionId id) {
    detach(link);
    Session session = new Session(link.peer(), id);
    links.put(session, link);
    sessions.put(link, session);
  }

  void detach(Link link) {
    Session session = sessions.remove(link);
    if (session != null) {
      links.remove(session, link);
    }
  }

  @Override
  public void send(ClientId client, ToClient.Reply reply) {
    Link link = links.get(new Session(client, reply.session()));
    if (link != null) {
      link.send(reply.encode());
    }
  }
}
