// Paul Tol's schemes and ColorBrewer's, which stay apart under the common kinds of colour blindness.

export const INK = "#1d2528";
export const SOFT = "#5a666b";
export const BLUE = "#4477aa";
export const ORANGE = "#ee7733";
export const GREY = "#9aa3a6";
export const PALE = "#dde2e3";

export const MANY = [
  ...["#332288", "#88ccee", "#117733", "#ddcc77", "#882255", "#44aa99"],
  ...["#cc6677", "#999933", "#aa4499", "#ee8866", "#77aadd", "#ffaabb"],
];
export const FEW = ["#0077bb", "#ee7733", "#009988", "#cc3311", "#33bbee", "#ee3377", "#332288"];
export const NEAR_TO_FAR = ["#2166ac", "#92c5de", "#f1a340", "#b2182b"];

export const inkOn = (fill) => (d3.lab(fill).l > 60 ? INK : "#fff");
