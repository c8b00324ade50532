import { render } from 'preact';
import 'uplot/dist/uPlot.min.css';
import { App } from './app.js';
import './styles/base.css';
import './styles/layout.css';
import './styles/data.css';
import './styles/forms.css';

render(<App />, document.body.appendChild(document.createElement('div')));
