// Starts the page. `state/` holds what is known and what is typed, and `views/` draws it.

import { app } from "./state/app.js";
import { onChange } from "./state/changes.js";
import { keepCurrent } from "./state/polling.js";
import { draw } from "./views/draw.js";

onChange(() => {
  app.save();
  draw();
});
addEventListener("popstate", () => app.followAddress());
app.followAddress();
keepCurrent(app);
