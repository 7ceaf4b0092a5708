package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.SocketRow.Ends;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Linux's lists of the TCP sockets in this network namespace, which tell who owns each. */
final class SocketTable {

  /** The last two are of a client that has only stopped sending. */
  private static final Set<Integer> CONNECTED =
      Set.of(SocketRow.ESTABLISHED, SocketRow.FIN_WAIT1, SocketRow.FIN_WAIT2);

  private final List<Path> files;

  SocketTable(Path folder) {
    files = new ArrayList<>(SocketRow.files(folder));
  }

  /**
   * Finds the owners of many sockets in one pass.
   *
   * @return an entry for each socket that is listed, which is empty if no process has it open
   */
  Map<Ends, Optional<Long>> owners(Set<Ends> wanted) throws IOException {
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
        // The next clients are likely to be in the same file.
        Collections.swap(files, 0, i);
        break;
      }
    }
    return found;
  }
}
