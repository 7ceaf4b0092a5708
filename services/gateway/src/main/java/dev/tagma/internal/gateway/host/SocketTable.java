package dev.tagma.internal.gateway.host;

import dev.tagma.internal.gateway.host.SocketRow.Ends;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Finds the owners of TCP sockets in Linux's socket tables for this network namespace. */
public final class SocketTable {

  /**
   * The TCP states in which a peer's socket counts as connected. A peer that has closed only its
   * sending side is in FIN_WAIT1 or FIN_WAIT2.
   */
  private static final Set<Integer> CONNECTED =
      Set.of(SocketRow.ESTABLISHED, SocketRow.FIN_WAIT1, SocketRow.FIN_WAIT2);

  private final List<Path> files;

  public SocketTable(Path folder) {
    files = new ArrayList<>(SocketRow.files(folder));
  }

  /**
   * Finds the owners of many sockets in one pass over the tables.
   *
   * @return an entry for each wanted socket that is listed. Its value is the owner's user id, or
   *     empty if no process has the socket open and connected
   */
  public Map<Ends, Optional<Long>> owners(Set<Ends> wanted) throws IOException {
    Map<Ends, Optional<Long>> found = new HashMap<>();
    for (int i = 0; i < files.size(); i++) {
      SocketRow.read(files.get(i), row -> {
        if (wanted.contains(row.ends())) {
          found.put(
              row.ends(),
              Optional.of(row.user())
                  .filter(unused -> row.isOpen() && CONNECTED.contains(row.state())));
        }
        return found.size() < wanted.size();
      });
      if (found.size() == wanted.size()) {
        // Read this table first next time, because the next peers are likely to be in it too.
        Collections.swap(files, 0, i);
        break;
      }
    }
    return found;
  }
}
